package engine

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/internal/slots"
)

// Programs make the same few collectives again and again. Checking and describing a small one takes
// a third of its instructions, so a communicator keeps the latest descriptions.

// Key is a blocking collective's arguments, apart from its two dense buffers. Together with their
// lengths and any [Counts] it decides everything in the [Collective]. A key without a Type stands for none.
type Key struct {
	Kind schedule.Kind
	Root int
	Type datatype.Type
	// Identity is the operator, or whatever else tells calls apart. It is only compared.
	Identity unsafe.Pointer
}

// Counts are those of a call whose kind ends in v, as its [schedule.Problem] has them.
type Counts struct{ Dst, Src []int }

// kept is a description with its plan.
type kept struct {
	Key
	dstLen, srcLen int
	inPlace        bool

	signature mismatch.Signature
	hash      uint64
	plan      *schedule.Plan
	version   int
	elemSize  int
	kernel    reduce.Kernel
	foreign   bool
	lenient   bool
}

func (key *Key) mixed(dst []byte) uint64 {
	return uint64(uintptr(key.Identity)) + uint64(key.Type) + uint64(len(dst))<<8 + uint64(key.Root)<<4 + uint64(key.Kind)
}

// placing reports whether two buffers start at one address, and whether they do that or are apart.
func placing(dst, src []byte) (inPlace, plain bool) {
	overlap := memory.Overlap(dst, src)
	return overlap, !overlap || memory.Address(dst) == memory.Address(src)
}

// findKept returns the description of a call, or nil.
func (c *Comm) findKept(key *Key, dst, src []byte) *kept {
	inPlace, plain := placing(dst, src)
	if c.kept == nil || !plain {
		return nil
	}
	for _, k := range c.kept.Of(key.mixed(dst)) {
		// Field by field: a wide load of narrow stores just made would stall.
		if k != nil && k.inPlace == inPlace && k.dstLen == len(dst) && k.srcLen == len(src) &&
			k.Type == key.Type && k.Identity == key.Identity && k.Kind == key.Kind && k.Root == key.Root {
			return k
		}
	}
	return nil
}

// keep remembers the call of a run that has just started.
func (c *Comm) keep(call *Collective, r *run) {
	const firstKept = 8 // a communicator that is hardly used stays small
	inPlace, plain := placing(call.Dst, call.Src)
	if !plain || r.irregular || call.Then != nil || c.started < firstKept {
		return
	}
	if c.kept == nil {
		c.kept = new(slots.Table[kept])
	}
	k := c.findKept(&call.Key, call.Dst, call.Src) // its plan may have been rebuilt
	if k == nil {
		slot := c.kept.Victim(call.Key.mixed(call.Dst))
		if *slot == nil {
			*slot = new(kept)
		}
		k = *slot
	}
	*k = kept{
		Key: call.Key, dstLen: len(call.Dst), srcLen: len(call.Src), inPlace: inPlace,
		signature: call.Signature, hash: r.hash, plan: r.plan, version: r.plan.Version(),
		elemSize: r.elemSize, kernel: r.kernel, foreign: r.foreign, lenient: r.lenient,
	}
}

// Repeat is Do for a call that Do has kept by its key. For any other it does nothing, and reports false.
func (c *Comm) Repeat(ctx context.Context, key *Key, dst, src []byte) (done bool, err error) {
	return c.RepeatCounted(ctx, key, dst, src, nil)
}

// RepeatCounted is Repeat for a call that may have counts.
func (c *Comm) RepeatCounted(ctx context.Context, key *Key, dst, src []byte, counts *Counts) (done bool, err error) {
	e, cs := c.engine, &c.engine.collectives
	began := e.enter()
	k := c.findKept(key, dst, src)
	if k == nil || counts != nil && !k.plan.HasCounts(counts.Dst, counts.Src) || !c.ready() || ctx.Err() != nil || !k.plan.Reuse(k.version) {
		e.observer.stats.Calls-- // Do counts it
		e.lock.Unlock()
		return false, nil
	}
	name := k.signature.Name
	r := cs.next(c, k.hash, name)
	r.plan, r.elemSize, r.kernel, r.foreign, r.lenient = k.plan, k.elemSize, k.kernel, k.foreign, k.lenient
	cs.bind(r, dst, src)
	cs.heat.Note(src)
	cs.heat.Note(dst)
	cs.interpret(r, stopAtReceive)
	cs.record(r, &k.signature)
	if !cs.tryFinish(r) {
		err = c.finish(ctx, r, cs.adopt(r, dst, src))
	}
	e.conclude(name.Text, began, -1, max(len(dst), len(src)))
	return true, err
}
