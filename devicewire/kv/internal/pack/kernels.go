package pack

import (
	_ "embed"
	"encoding/binary"
	"slices"

	"github.com/rankwire/rankwire/device"
)

//go:embed pack.ptx
var ptx string

var (
	copyKernel = &device.Kernel{Name: "kv_copy", PTX: ptx, Twin: copyTwin}
	sumKernel  = &device.Kernel{Name: "kv_sum", PTX: ptx, Twin: sumTwin}
)

// The arguments of kv_copy. The cache's buffers follow its parameters.
const (
	argStrips = iota
	argStripCount
	argRuns
	argPacked
	argFrom
	argTo
	argTileBytes
	argDirection
	argBuffers
)

func copyTwin(c *device.Call) {
	t := Table{
		direction: Direction(c.Int(argDirection)),
		strips:    device.Slice[strip](c, argStrips)[:c.Int(argStripCount)],
		runs:      device.Slice[run](c, argRuns),
	}
	h := Host{Buffers: c.Memory[argBuffers:]}
	h.Copy(&t, c.Int(argFrom), c.Memory[argPacked][:c.Int(argTo)-c.Int(argFrom)])
}

func sumTwin(c *device.Call) {
	var total, position uint64
	for part := range slices.Chunk(c.Memory[0][:c.Int(1)], 8) {
		var word [8]byte
		copy(word[:], part)
		position += 0x9e3779b97f4a7c15
		x := binary.LittleEndian.Uint64(word[:]) + position
		x = (x ^ x>>32) * 0xd6e8feb86659fd93
		x = (x ^ x>>32) * 0xd6e8feb86659fd93
		total += x ^ x>>32
	}
	device.Slice[uint64](c, 2)[0] += total
}
