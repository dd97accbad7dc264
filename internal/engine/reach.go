package engine

import (
	"slices"

	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// Reaches reports whether an address lies within the buffers of a request that has yet to end. It is
// for the report of a memory fault, after which the lock may be held for ever, so it takes none.
func (r Request) Reaches(address uintptr) bool {
	if !r.pending() {
		return false
	}
	within := func(b []byte) bool { return address-memory.Address(b) < uintptr(len(b)) }
	run := r.op.run
	if r.op.kind != collectiveOp || run == nil {
		return within(r.op.buf)
	}
	regions := slices.Concat(run.regions[:], run.blocks[0], run.blocks[1], []layout.Region{run.result})
	return slices.ContainsFunc(run.buffers[:], within) ||
		run.irregular && slices.ContainsFunc(regions, func(r layout.Region) bool { return within(r.Reach()) })
}
