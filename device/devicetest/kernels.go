package devicetest

import (
	_ "embed"

	"github.com/rankwire/rankwire/device"
)

//go:embed kernels.ptx
var ptx string

var affine = &device.Kernel{Name: "affine", PTX: ptx, Twin: func(c *device.Call) {
	y, x := device.Slice[float64](c, 0), device.Slice[float32](c, 1)
	for i := range c.Int(2) {
		y[i] += float64(c.Float32(3)*x[i]) + c.Float64(4) + float64(c.Int(5))
	}
}}

var sumRows = &device.Kernel{Name: "sum_rows", PTX: ptx, Twin: func(c *device.Call) {
	sums := device.Slice[uint64](c, 0)
	for i, row := range device.Slice[device.Ptr](c, 1) {
		for _, v := range device.View[uint32](c.At(device.Buffer{Ptr: row, Len: 4 * c.Int(2)}, device.Read)) {
			sums[i] += uint64(v)
		}
	}
}}

// increment adds one to each float64 of y. Zeros is as many float32 zeros.
func increment(s device.Stream, y, zeros device.Buffer) error {
	n := y.Len / 8
	return s.Launch(affine, device.Cover(n, 128), device.InOut(y), device.In(zeros), device.Int(n),
		device.Float32(0), device.Float64(1), device.Int(0))
}
