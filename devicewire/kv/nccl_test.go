//go:build fakenccl

// This test needs the stand-in for NCCL, which refuses launches in an order that the
// real library does not allow, and the emulated CUDA driver with four GPUs.
// .ci/steps/wire.sh builds both.

package kv_test

import (
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
)

// Two prefill jobs serve two decode jobs at once, so each GPU has two communicators
// that are busy. Then one job is replaced.
func TestTwoByTwoJobsOnNCCL(t *testing.T) {
	p := newPool(t)
	start := func(name string, gpu int) group {
		open := func() device.Device {
			d := must(cuda.Open(gpu))
			t.Cleanup(func() { devicetest.Check(t, d.Close()) })
			return d
		}
		return p.start(named(name, 1, 2).on(open).with(func(_ int, cfg *kv.Config) {
			cfg.Wire, cfg.StagingBytes = must(wires.Config("nccl")), 64<<10
		}))
	}
	prefills, decodes := []group{start("p0", 0), start("p1", 1)}, []group{start("d0", 2), start("d1", 3)}
	for round := range 2 {
		var transfers []*kv.Transfer
		for i := range 12 {
			transfers = append(transfers, handOff(prefills[i%2], decodes[i/2%2], fmt.Sprint(round, "-", i), 60)...)
		}
		expect(t, nil, transfers...)
		verify(t, decodes...)
		if links := decodes[0][0].Links(); len(links) != 2 || links[0].Wire != "nccl" {
			t.Errorf("the links are %+v", links)
		}
		prefills[0].close(t)
		prefills[0] = start("p0", 0)
	}
}
