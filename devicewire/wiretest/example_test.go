package wiretest_test

import (
	"fmt"

	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

func ExampleFaulty() {
	driver := wiretest.NewFaulty(devicewire.Staged{})
	driver.FailAt(2)
	for range 3 {
		_, err := driver.Probe(devicewire.Site{})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// injected wire failure
	// <nil>
}
