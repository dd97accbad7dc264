package collective

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Each collective has one function that checks its arguments and fills in an
// engine.Call from the pieces here. Its blocking and non-blocking forms differ
// only in how they hand that call over.

// prepare fills in what every collective has. Count is that of a block.
func prepare[T any](call *engine.Call, name *engine.Label, kind schedule.Kind, dst, src []T, count int) {
	t := typeOf[T]()
	s := &call.Signature
	s.Name, s.Type, s.Count, s.Root = name, t, count, -1
	call.Kind, call.Count, call.ElemSize, call.Dst, call.Src = kind, count, t.Size(), bytesOf(dst), bytesOf(src)
	if t == 0 {
		call.Err = unfit[T]()
	}
}

// unfit is the error for elements that cannot travel as bytes.
func unfit[T any]() error { return fmt.Errorf("[]%v: %w", reflect.TypeFor[T](), engine.ErrPointers) }

func refuse(call *engine.Call, format string, args ...any) {
	if call.Err == nil {
		call.Err = engine.Argumentf(format, args...)
	}
}

func (c *Comm) rootAt(call *engine.Call, root int) {
	if call.Root, call.Signature.Root = root, root; root < 0 || root >= c.size {
		refuse(call, "root %d is not among the communicator's %d ranks", root, c.size)
	}
}

func wantLength(call *engine.Call, buffer string, got, want int) {
	if got != want {
		refuse(call, "%s has %d elements, and needs %d", buffer, got, want)
	}
}

// wantBlocks checks a buffer that holds a block as long as the other buffer for each rank.
func (c *Comm) wantBlocks(call *engine.Call, buffer string, got, block int) {
	if got != block*c.size {
		refuse(call, "%s has %d elements, and needs %d: %d for each of %d ranks", buffer, got, block*c.size, block, c.size)
	}
}

// wantCounts checks the counts that cut a buffer into blocks. It returns this
// rank's count, and the elements before its block.
func (c *Comm) wantCounts(call *engine.Call, buffer string, length int, counts []int) (own, before int) {
	if len(counts) != c.size {
		refuse(call, "%s has %d counts for %d ranks", buffer, len(counts), c.size)
		return 0, 0
	}
	total := 0
	for rank, n := range counts {
		if n < 0 || n > length {
			refuse(call, "%s has %d elements, and its count for rank %d is %d", buffer, length, rank, n)
		}
		if rank == c.rank {
			own, before = n, total
		}
		total += n
	}
	if length != total {
		refuse(call, "%s has %d elements, and its counts add up to %d", buffer, length, total)
	}
	return own, before
}

// sameCounts has the ranks compare counts that all of them give.
func sameCounts(call *engine.Call, total int, counts []int) {
	h := uint64(1)
	for _, n := range counts {
		h = engine.Mix(h, uint64(n))
	}
	call.Signature.Count, call.Signature.Counts = total, h
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// noteOverlap sees how the buffers share memory. They are in place if the source
// starts some elements into the destination, or for a negative number the reverse.
func noteOverlap(call *engine.Call, offset int) {
	switch {
	case !overlap(call.Dst, call.Src):
	case int(address(call.Src)-address(call.Dst)) == offset*call.ElemSize:
		call.Alias = schedule.InPlace
	default:
		call.Alias = schedule.Overlap
	}
}

func overlap(a, b []byte) bool {
	return max(address(a), address(b)) < min(address(a)+uintptr(len(a)), address(b)+uintptr(len(b)))
}
