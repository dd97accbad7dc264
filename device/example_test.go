package device_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
)

// With PTX as well, the same kernel runs on a GPU.
var square = &device.Kernel{Name: "square", Twin: func(c *device.Call) {
	x := device.Slice[float64](c, 0)
	for i := range c.Int(1) {
		x[i] *= x[i]
	}
}}

func Example() {
	var d device.Device = host.New(host.Config{})
	defer d.Close()

	x := []float64{1, 2, 3}
	b, err1 := d.Alloc(8 * len(x))
	s, err2 := d.NewStream()
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	err := errors.Join(
		s.Upload(b, device.Bytes(x)),
		s.Launch(square, device.Cover(len(x), 256), device.InOut(b), device.Int(len(x))),
		s.Download(device.Bytes(x), b))
	fmt.Println(x, err)
	// Output: [1 4 9] <nil>
}
