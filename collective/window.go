package collective

import (
	"context"
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/window"
)

// Window is memory that ranks read and update with one-sided calls, for which the memory's
// owner makes no call. Each rank of a Comm owns one part. A call names a part by its owner's
// rank, the target, and an element by its index in that part. With the target [NoRank] it
// does nothing.
//
// A rank's updates of one target take effect in the order of its calls. The atomic calls
// (Accumulate, GetAccumulate, FetchAndOp and CompareAndSwap) are atomic for each element,
// among themselves. Put and Get are not: separate them from other ranks' updates of the
// same elements with [Window.Fence], with [Window.Lock], or with [Window.Flush] and a message.
//
// A bad argument is an [ErrArgument] with no effect. The death of any rank fails the Window,
// and so does an update whose context ends after it has begun; the Comm from which it was
// made is not revoked by that. Only Fence and Free are collective. The other methods are
// safe from many goroutines.
type Window[T any] struct {
	core  *engine.Window
	local []T
	t     datatype.Type
	limit int // an index beyond it would overflow in bytes
}

// The operators that only windows take, on elements of any type.
var (
	// Replace stores the operand, which makes an atomic write or swap.
	Replace = Op{call.Replace}
	// NoOp ignores the operand, which makes an atomic read.
	NoOp = Op{call.Keep}
)

var (
	allocWindowLabel = mismatch.NewLabel("AllocWindow")
	newWindowLabel   = mismatch.NewLabel("NewWindow")
)

// AllocWindow is collective. It returns a Window in which this rank's part is n zeroed
// elements; ranks may give different numbers. Ranks that share memory work on each other's
// parts directly, so their calls are fast and never wait for the target.
func AllocWindow[T any](ctx context.Context, c *Comm, n int) (*Window[T], error) {
	own, err := c.dup(ctx, allocWindowLabel)
	if err != nil {
		return nil, err
	}
	local, err := Alloc[T](c, n)
	return openWindow(ctx, own, local, call.Exposure{Name: allocWindowLabel, Allocated: true, Err: err})
}

// NewWindow is collective. It returns a Window in which this rank's part is local, until
// [Window.Free]. Unless local lies in a result of [Alloc], other ranks reach it through
// this one, which serves them even while it computes.
func NewWindow[T any](ctx context.Context, c *Comm, local []T) (*Window[T], error) {
	own, err := c.dup(ctx, newWindowLabel)
	if err != nil {
		return nil, err
	}
	return openWindow(ctx, own, local, call.Exposure{Name: newWindowLabel})
}

func openWindow[T any](ctx context.Context, own *Comm, local []T, x call.Exposure) (*Window[T], error) {
	x.Type, x.Data = typeOf[T](), bytesOf(local)
	core, err := call.OpenWindow(ctx, own.core, x)
	if err != nil {
		return nil, err
	}
	return &Window[T]{core, local, x.Type, math.MaxInt / x.Type.Size()}, nil
}

// Local returns this rank's part. Other ranks' updates of it are visible after a Fence,
// under this rank's own Lock, or after a message that their origin sent after a Flush.
func (w *Window[T]) Local() []T { return w.local }

// Len returns the number of elements in a rank's part, which is 0 for [NoRank].
func (w *Window[T]) Len(rank int) int {
	if rank == NoRank {
		return 0
	}
	return w.core.Bytes(rank) / w.t.Size()
}

// Err says why the Window has failed or was freed, or is nil.
func (w *Window[T]) Err() error { return w.core.Comm().Err() }

func (w *Window[T]) access(action window.Action, rank, index int) engine.Access {
	return engine.Access{Action: action, Type: w.t, Rank: rank, Offset: w.offset(index)}
}

func (w *Window[T]) offset(index int) int { return min(max(index, -w.limit), w.limit) * w.t.Size() }

func (w *Window[T]) update(action window.Action, rank, index int, op Op) engine.Access {
	code, err := call.WindowOp(op.op, w.t)
	return engine.Access{Action: action, Op: code, Type: w.t, Rank: rank, Offset: w.offset(index), Err: err}
}

// Put copies src into a rank's part, from an index on. It returns when src is free again,
// which may be before the data has arrived; [Window.Flush] waits for that.
func (w *Window[T]) Put(ctx context.Context, src []T, rank, index int) error {
	a := w.access(window.Put, rank, index)
	return w.core.Do(ctx, &a, nil, bytesOf(src))
}

// Get fills dst from a rank's part, from an index on. If ctx ends first, dst is undefined
// and the Window stays usable.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, index int) error {
	a := w.access(window.Get, rank, index)
	return w.core.Do(ctx, &a, bytesOf(dst), nil)
}

// Accumulate combines src into a rank's part, from an index on, with a built-in operator
// or [Replace]. It returns as [Window.Put] does.
func (w *Window[T]) Accumulate(ctx context.Context, src []T, rank, index int, op Op) error {
	a := w.update(window.Accumulate, rank, index, op)
	return w.core.Do(ctx, &a, nil, bytesOf(src))
}

// GetAccumulate is [Window.Accumulate] that also fills dst with what the elements held
// before. With [NoOp], src may be nil.
func (w *Window[T]) GetAccumulate(ctx context.Context, dst, src []T, rank, index int, op Op) error {
	a := w.update(window.GetAccumulate, rank, index, op)
	return w.core.Do(ctx, &a, bytesOf(dst), bytesOf(src))
}

// FetchAndOp is [Window.GetAccumulate] for one element, and returns its old value.
func (w *Window[T]) FetchAndOp(ctx context.Context, value T, rank, index int, op Op) (old T, err error) {
	a := w.update(window.FetchAndOp, rank, index, op)
	err = w.core.Exchange(ctx, &a, bytesOf(unsafe.Slice(&old, 1)), bytesOf(unsafe.Slice(&value, 1)))
	return old, err
}

// CompareAndSwap stores value in an element if that has the same bytes as expected, and
// returns what it held either way. The padding of a struct counts among its bytes.
func (w *Window[T]) CompareAndSwap(ctx context.Context, expected, value T, rank, index int) (old T, err error) {
	a, operands := w.access(window.CompareAndSwap, rank, index), [2]T{expected, value}
	err = w.core.Exchange(ctx, &a, bytesOf(unsafe.Slice(&old, 1)), bytesOf(operands[:]))
	return old, err
}

// Iput starts a [Window.Put].
func (w *Window[T]) Iput(src []T, rank, index int) Request {
	a := w.access(window.Put, rank, index)
	return Request{w.core.Start(&a, nil, bytesOf(src))}
}

// Iget starts a [Window.Get]. It may see this rank's later updates of the same elements,
// until it has ended.
func (w *Window[T]) Iget(dst []T, rank, index int) Request {
	a := w.access(window.Get, rank, index)
	return Request{w.core.Start(&a, bytesOf(dst), nil)}
}

// Iaccumulate starts a [Window.Accumulate].
func (w *Window[T]) Iaccumulate(src []T, rank, index int, op Op) Request {
	a := w.update(window.Accumulate, rank, index, op)
	return Request{w.core.Start(&a, nil, bytesOf(src))}
}

// IgetAccumulate starts a [Window.GetAccumulate].
func (w *Window[T]) IgetAccumulate(dst, src []T, rank, index int, op Op) Request {
	a := w.update(window.GetAccumulate, rank, index, op)
	return Request{w.core.Start(&a, bytesOf(dst), bytesOf(src))}
}

// Flush returns when all of this rank's earlier calls on a rank's part have taken effect.
// If ctx ends first, it can be repeated.
func (w *Window[T]) Flush(ctx context.Context, rank int) error { return w.core.Flush(ctx, rank) }

// FlushAll is [Window.Flush] for every rank.
func (w *Window[T]) FlushAll(ctx context.Context) error { return w.core.FlushAll(ctx) }

// Fence is collective. It returns when the earlier calls of all ranks have taken effect.
func (w *Window[T]) Fence(ctx context.Context) error { return call.Fence(ctx, w.core) }

// Lock waits until this rank alone holds the lock of a rank's part. Ranks get a lock in
// the order in which they asked. It keeps out only those who lock too, and it belongs to
// the rank and not to a goroutine. If ctx ends first, the rank does not hold it.
func (w *Window[T]) Lock(ctx context.Context, rank int) error { return w.core.Lock(ctx, rank) }

// LockShared is [Window.Lock] for a hold that other callers of LockShared may share.
func (w *Window[T]) LockShared(ctx context.Context, rank int) error {
	return w.core.LockShared(ctx, rank)
}

// Unlock flushes a rank's part and releases its lock. If ctx ends first, the lock is still held.
func (w *Window[T]) Unlock(ctx context.Context, rank int) error { return w.core.Unlock(ctx, rank) }

// Free is collective: it is a [Window.Fence] after which the Window is gone, whatever the
// error. Touching a part that [AllocWindow] made is then a segmentation fault. The
// Windows that a rank has not freed end when it closes.
func (w *Window[T]) Free(ctx context.Context) error { return call.FreeWindow(ctx, w.core) }
