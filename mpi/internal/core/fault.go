package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Most buffers are not probed beforehand, because working programs post receives that are longer than their
// memory. So a bad one shows as a fault, perhaps in a later call or in the background.

// Origin is a call that the program has made.
type Origin struct {
	function int
	caller   uintptr
}

// OriginOf returns what stays known of a call when it has returned.
func OriginOf(c *abi.Call) Origin { return Origin{int(c.ID), c.Caller} }

// String names the function and the program's line.
func (o Origin) String() string { return callAt(abi.Functions[o.function].Name, o.caller) }

func callAt(name string, caller uintptr) string { return name + callsite.At(callsite.Foreign(caller)) }

// ProbedRegion is Region for a call that moves all of its buffer later, and has no request to be blamed.
// It reads both ends, so that a bad buffer faults in this call.
func (b Buffer) ProbedRegion() layout.Region {
	region := b.Region()
	if region.Len > 0 {
		Probe(region.Reach())
	}
	return region
}

// Probe reads both ends of some memory, which is not empty.
//
//go:noinline
func Probe(memory []byte) (first, last byte) { return memory[0], memory[len(memory)-1] }

// ExposedBy returns the call that has put an address into a window, or "".
var ExposedBy = func(abi.Address) string { return "" }

// startedBy returns the call of the request whose buffers have an address, or "".
func startedBy(address uintptr) string {
	reaches := func(part engine.Request) bool { return part.Reaches(address) }
	for r := range Requests.All() {
		if r.active && (reaches(r.First) || slices.ContainsFunc(r.Others, reaches)) {
			return r.origin.String()
		}
	}
	return ""
}

// crashAt ends the rank after a fault. It blames the call that gave the address, or else the one at work.
func crashAt(address uintptr, atWork string) {
	culprit := cmp.Or(startedBy(address), ExposedBy(abi.Address(address)), atWork)
	crash(fmt.Errorf("%s: an argument leads to the address %#x, which is not the program's memory on the host: a buffer is unmapped, read-only, on a device, or shorter than its count", culprit, address))
}

func crashInBackground(address uintptr) { crashAt(address, "a transfer in the background") }
