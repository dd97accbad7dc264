package shm_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/rankwire/rankwire/transport/shm"
	"github.com/rankwire/rankwire/transport/transporttest"
)

// Programs get their transports from rankwire.Join. This one opens its own, and
// asks which ranks share memory.
func ExampleOpen() {
	hosts := []string{"a", "a", "b"}
	var ranks sync.WaitGroup
	for rank, meeting := range transporttest.NewMeetings(len(hosts)) {
		ranks.Go(func() {
			t, err := shm.Open(context.Background(), meeting, shm.Config{Host: hosts[rank]})
			if err != nil {
				log.Fatal(err)
			}
			defer t.Close()
			if nodes := t.Nodes(); rank == 0 {
				fmt.Println(nodes[1] == nodes[0], nodes[2] == nodes[0])
			}
		})
	}
	ranks.Wait()
	// Output: true false
}
