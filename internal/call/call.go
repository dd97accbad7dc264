// Package call checks the arguments of collectives and describes them to the engine. It
// works on bytes and run-time datatypes, so that every front end shares it.
//
// Each function fills in a zero [engine.Collective], which the caller then runs or starts.
// A bad argument goes into its Err, because the other ranks must hear of it.
package call

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Buffer is Len elements in a row. Without Data it only has a length, and [Spread] gives
// the call its memory.
type Buffer struct {
	Data unsafe.Pointer
	Len  int
}

// Bytes returns the memory of a buffer whose elements have some type.
func (b Buffer) Bytes(t datatype.Type) []byte {
	if b.Data == nil {
		return nil
	}
	return unsafe.Slice((*byte)(b.Data), b.Len*t.Size())
}

// Place is the caller's rank in a communicator of some size.
type Place struct{ Rank, Size int }

// prepare fills in what every collective has. Count is that of a block.
func prepare(k *engine.Collective, name *mismatch.Label, kind schedule.Kind, t datatype.Type, dst, src Buffer, count int) {
	s := &k.Signature
	s.Name, s.Type, s.Count, s.Root = name, t, count, -1
	k.Kind, k.Count, k.ElemSize, k.Dst, k.Src = kind, count, t.Size(), dst.Bytes(t), src.Bytes(t)
	if !t.Valid() {
		k.Err = engine.Unfit(t)
	}
}

// Refuse gives a call an argument error, unless it has one.
func Refuse(k *engine.Collective, format string, args ...any) {
	if k.Err == nil {
		k.Err = fault.Argumentf(format, args...)
	}
}

// Rename makes a call that moves lengths or other bookkeeping stand for the caller's own
// call, whose data has type t and may differ in length between ranks.
func Rename(k *engine.Collective, name *mismatch.Label, t datatype.Type) {
	k.Signature.Name, k.Signature.Type, k.Signature.Count = name, t, -1
	if !t.Valid() {
		k.Err = engine.Unfit(t)
	}
}

// setRoot reports whether the caller is the root.
func setRoot(k *engine.Collective, at Place, root int) bool {
	k.Root, k.Signature.Root = root, root
	if root < 0 || root >= at.Size {
		Refuse(k, "root %d is not among the communicator's %d ranks", root, at.Size)
	}
	return at.Rank == root
}

func wantLength(k *engine.Collective, buffer string, got, want int) {
	if got != want {
		refuseLength(k, buffer, got, want)
	}
}

// refuseLength is apart so that wantLength is inlined.
//
//go:noinline
func refuseLength(k *engine.Collective, buffer string, got, want int) {
	Refuse(k, "%s has %d elements, and needs %d", buffer, got, want)
}

// wantBlocks checks a buffer that holds a block as long as the other buffer for each rank.
func wantBlocks(k *engine.Collective, at Place, buffer string, got, block int) {
	if got != block*at.Size {
		Refuse(k, "%s has %d elements, and needs %d: %d for each of %d ranks", buffer, got, block*at.Size, block, at.Size)
	}
}

// wantCounts checks the counts that cut a buffer into blocks. It returns this rank's count,
// and the elements before its block.
func wantCounts(k *engine.Collective, at Place, buffer string, length int, counts []int) (own, before int) {
	if len(counts) != at.Size {
		Refuse(k, "%s has %d counts for %d ranks", buffer, len(counts), at.Size)
		return 0, 0
	}
	total := 0
	for rank, n := range counts {
		if n < 0 || n > length {
			Refuse(k, "%s has %d elements, and its count for rank %d is %d", buffer, length, rank, n)
		}
		if rank == at.Rank {
			own, before = n, total
		}
		total += n
	}
	if length != total {
		Refuse(k, "%s has %d elements, and its counts add up to %d", buffer, length, total)
	}
	return own, before
}

// SameCounts has the ranks compare counts that all of them give.
func SameCounts(k *engine.Collective, total int, counts []int) {
	k.Signature.Count, k.Signature.Counts = total, mismatch.HashCounts(counts)
}

// noteOverlap sees how the buffers share memory. They are in place if the source starts
// some elements into the destination, or for a negative number the reverse.
func noteOverlap(k *engine.Collective, offset int) {
	switch {
	case !memory.Overlap(k.Dst, k.Src):
	case int(memory.Address(k.Src)-memory.Address(k.Dst)) == offset*k.ElemSize:
		k.Alias = schedule.InPlace
	default:
		k.Alias = schedule.Overlap
	}
}
