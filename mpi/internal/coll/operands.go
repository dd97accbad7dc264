package coll

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// operands is the memory of a call that has one region on each side.
type operands struct {
	dst, src layout.Region
	inPlace  bool
	overlap  bool       // they are known to, and are not in place
	key      engine.Key // by which the engine is to keep the call
}

// repeat makes a call that the engine has kept, and reports whether it did. The kind, the root, the
// identity and the lengths of the regions must decide all else about the call.
func (o *operands) repeat(kind schedule.Kind, root int, identity unsafe.Pointer, c *core.Comm, form core.Form) (done bool, err error) {
	return o.repeatCounted(kind, root, identity, nil, c, form)
}

// repeatCounted is repeat for a call that may have counts, which then have to be the same too.
func (o *operands) repeatCounted(kind schedule.Kind, root int, identity unsafe.Pointer, counts *engine.Counts, c *core.Comm, form core.Form) (done bool, err error) {
	if !form.Blocking() || c.Inter() || o.dst.Layout != nil || o.src.Layout != nil {
		return false, nil
	}
	o.key.Kind, o.key.Root, o.key.Type, o.key.Identity = kind, root, datatype.Bytes, identity
	return c.Engine.RepeatCounted(core.Forever, &o.key, o.dst.Memory, o.src.Memory, counts)
}

// moving is the identity of a call that only moves items.
func moving(t *core.Datatype) unsafe.Pointer { return unsafe.Pointer(t.Type) }

// give gives a call its memory.
func (o *operands) give(k *engine.Collective) {
	k.Key = o.key
	if o.overlap {
		call.SpreadAs(k, &o.dst, &o.src, schedule.Overlap)
	} else {
		spread(k, &o.dst, &o.src, o.inPlace)
	}
}

// spread gives a call two regions. MPI forbids buffers that overlap, but programs get away with it, so
// contiguous ones are compared. For others that would take a sort.
func spread(k *engine.Collective, dst, src *layout.Region, inPlace bool) {
	alias := schedule.Apart
	switch {
	case inPlace:
		alias = schedule.InPlace
	case dst.Layout == nil && src.Layout == nil && memory.Overlap(dst.Memory, src.Memory):
		alias = schedule.Overlap
	}
	call.SpreadAs(k, dst, src, alias)
}
