package call

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/reduce"
)

// The collectives of a window. Unlike the other functions here, these run their calls.

// Exposure is what one rank brings to a new window.
type Exposure struct {
	Name *mismatch.Label // of the call
	Type datatype.Type   // on which the ranks must agree
	Data []byte
	// Allocated says that Data is a shared buffer which the window takes over.
	Allocated bool
	// Dynamic says that only what is attached later is open of Data.
	Dynamic bool
	Unit    int      // of engine.WindowCard
	Views   [][]byte // of engine.Window.Connect
	Err     error    // why this rank has nothing to bring
}

var (
	cardType   = datatype.Compound(int(unsafe.Sizeof(engine.WindowCard{})), reduce.Invalid, "window card")
	fenceLabel = mismatch.NewLabel("Fence")
	freeLabel  = mismatch.NewLabel("Window.Free")
)

func placeIn(c *engine.Comm) Place { return Place{c.Rank(), len(c.Members())} }

// OpenWindow makes a window over a new communicator, which it takes over. If one member
// fails, all do.
func OpenWindow(ctx context.Context, c *engine.Comm, x Exposure) (*engine.Window, error) {
	w, own, err := c.OpenWindow(x.Data, x.Allocated)
	own.Unit = x.Unit
	if err == nil && x.Dynamic {
		w.MakeDynamic()
	}
	cards := make([]engine.WindowCard, len(c.Members()))
	var k engine.Collective
	Allgather(&k, placeIn(c), cardType, Buffer{unsafe.Pointer(&cards[0]), len(cards)}, Buffer{unsafe.Pointer(&own), 1})
	Rename(&k, x.Name, x.Type)
	k.Err = cmp.Or(k.Err, x.Err, err)
	if err := c.Do(ctx, &k); err != nil {
		c.Free()
		if w != nil {
			_ = w.Free() // the collective's error says more
		}
		return nil, err
	}
	w.Connect(cards, x.Views)
	return w, nil
}

// Fence returns when the earlier accesses of all members have taken effect.
func Fence(ctx context.Context, w *engine.Window) error {
	if err := w.FlushAll(ctx); err != nil {
		return err
	}
	return meet(ctx, w, fenceLabel, nil)
}

// FreeWindow is a Fence after which the window is freed, even if the Fence fails.
func FreeWindow(ctx context.Context, w *engine.Window) error {
	err := meet(ctx, w, freeLabel, cmp.Or(w.HeldLock(), w.FlushAll(ctx)))
	return cmp.Or(err, w.Free())
}

// meet is a barrier of a window's members, which fails on all if one has a problem.
func meet(ctx context.Context, w *engine.Window, name *mismatch.Label, problem error) error {
	var k engine.Collective
	Barrier(&k)
	k.Signature.Name, k.Err = name, problem
	return w.Comm().Do(ctx, &k)
}

// The operators that only windows take.
var (
	Replace = &Op{Label: mismatch.NewLabel("Replace"), Builtin: window.Replace}
	Keep    = &Op{Label: mismatch.NewLabel("NoOp"), Builtin: window.Keep}
)

// WindowOp returns the code of an operator for atomic accesses to elements of a type. The
// target may have to apply it, so it cannot be a function of the origin's.
func WindowOp(op *Op, t datatype.Type) (reduce.Op, error) {
	if op == Replace || op == Keep || op != nil && op.Builtin < reduce.MinLoc && t.Plain() && reduce.Lookup(t.Scalar(), op.Builtin) != nil {
		return op.Builtin, nil
	}
	if op != nil && op.Kernel != nil {
		return 0, fault.Argumentf("a window takes only built-in operators, and not %s; use Lock, or a loop of CompareAndSwap", op.Label.Text)
	}
	k := engine.Collective{Signature: mismatch.Signature{Type: t}}
	apply(&k, op)
	if k.Err != nil {
		return 0, k.Err
	}
	return op.Builtin, nil
}
