package engine

import (
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// The calls here make and free windows.

// Window is memory that the members of a communicator open to each other's one-sided
// calls. The communicator is the window's own, and they fail together.
type Window struct {
	comm  *Comm
	parts []part // by rank
	// served says that some member reaches this rank's part only through this rank.
	served bool

	control   []byte // of this rank's part
	allocated bool   // the part's data is the window's to release

	// touched has the ranks whose parts may have unflushed steps.
	touched  []int
	watching watching

	// Memory that calls reuse.
	flushes      []flush
	spare        []byte
	acknowledged [len(acknowledgement)]byte
}

// WindowCard is what the other members need to know of a rank's part.
type WindowCard struct {
	Bytes         int
	Unit          int // of displacements in it, for a front end that has such
	Data, Control transport.Loan
}

// OpenWindow makes data this rank's part of a window over a new communicator. If allocated,
// data is a result of Alloc that the window takes over, even if it fails. The members then
// exchange their cards, and call Connect or Free.
func (c *Comm) OpenWindow(data []byte, allocated bool) (*Window, WindowCard, error) {
	e, ranks := c.engine, len(c.members)
	control, err := e.Alloc(window.ControlBytes(ranks))
	if err != nil {
		if allocated {
			err = errors.Join(err, e.Release(data))
		}
		return nil, WindowCard{}, err
	}
	card := WindowCard{Bytes: len(data), Data: c.Expose(data), Control: c.Expose(control)}
	w := &Window{comm: c, parts: make([]part, ranks), control: control, allocated: allocated}
	w.parts[c.rank] = part{Part: window.NewPart(data, control, ranks), size: len(data), mapped: true}
	e.lock.Lock()
	defer e.lock.Unlock()
	c.window = w
	e.shared.windows[w] = true
	return w, card, nil
}

// Connect takes every member's card, and maps the parts that this rank can reach. Views is nil,
// or has every member's data, which all members have mapped by other means.
func (w *Window) Connect(cards []WindowCard, views [][]byte) {
	c, e := w.comm, w.comm.engine
	own := cards[c.rank]
	served := len(cards) > 1 && own.Bytes > 0 && own.Data == (transport.Loan{}) && views == nil
	for rank, card := range cards {
		w.parts[rank].unit = card.Unit
		if rank == c.rank {
			continue
		}
		// Only calls of this rank use these parts, and it has yet to make one.
		p := &w.parts[rank]
		p.size = card.Bytes
		control := c.View(rank, card.Control, window.ControlBytes(len(cards)))
		if control == nil {
			served = true
			continue
		}
		var data []byte
		if views != nil {
			data = views[rank]
		} else if card.Bytes > 0 {
			data = c.View(rank, card.Data, card.Bytes)
		}
		p.Part, p.mapped = window.NewPart(data, control, len(cards)), len(data) == card.Bytes
	}
	e.enter()
	defer e.leave()
	if served && c.err == nil {
		w.served = true
		e.targets.served++
		e.background.Expect(0)
	}
}

// Comm returns the window's communicator.
func (w *Window) Comm() *Comm { return w.comm }

// Bytes returns the size of a member's part.
func (w *Window) Bytes(rank int) int { return w.parts[rank].size }

// Unit returns that of a member's card.
func (w *Window) Unit(rank int) int { return w.parts[rank].unit }

// Mapped returns a member's part if this process maps it, and otherwise nil.
func (w *Window) Mapped(rank int) []byte { return w.parts[rank].Data }

// HeldLock returns an error that names a lock which this rank holds, or nil.
func (w *Window) HeldLock() error {
	w.comm.engine.lock.Lock()
	defer w.comm.engine.lock.Unlock()
	return w.heldLock()
}

func (w *Window) heldLock() error {
	for rank := range w.parts {
		if p := &w.parts[rank]; p.lock == locked {
			return fault.Argumentf("rank %d still holds the lock of rank %d's part of a window, which it took%s; call Unlock",
				w.comm.rank, rank, callsite.At(p.lockedAt.String()))
		}
	}
	return nil
}

// Free ends this rank's use of the window, and releases what the window allocated. From
// then on no link touches the part.
func (w *Window) Free() (err error) {
	e := w.comm.engine
	w.comm.Free()
	e.lock.Lock()
	open := e.shared.windows[w]
	delete(e.shared.windows, w)
	e.lock.Unlock()
	if !open {
		return nil
	}
	if w.allocated {
		err = e.Release(w.parts[w.comm.rank].Data)
	}
	return errors.Join(err, e.Release(w.control))
}

func (w *Window) dropLocks() {
	for rank := range w.parts {
		if p := &w.parts[rank]; p.lock == locked {
			p.lock = unlocked
			w.comm.engine.origins.control(w, rank, window.Unlock)
		}
	}
}

// retryDeferred runs when the targets' timer fires.
func (e *Engine) retryDeferred() {
	e.lock.Lock()
	defer e.leave()
	memory.Guarded(e.targets.retry)
}

// forgottenLock revokes the windows on which a closing rank holds a lock, for which others
// would wait for ever. It returns the error of one. A C program is only warned, and its locks are released.
func (e *Engine) forgottenLock() (err error) {
	for w := range e.shared.windows {
		switch held := w.heldLock(); {
		case held == nil || w.comm.err != nil:
		case e.comms.embedded:
			e.unreceived.warn(fault.Argumentf("the program ends while it holds a lock of a window"))
			w.dropLocks()
		default:
			err = fmt.Errorf("%w: %w", fault.ErrClosed, held)
			e.failures.revoke(w.comm, err)
		}
	}
	return err
}
