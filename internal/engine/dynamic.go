package engine

import (
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// The part of a dynamic window is its owner's address space, of which only the attached ranges are
// open. Only the owner knows those, so it checks each step, and revokes the window for a stray one.

// MakeDynamic closes all of this rank's part. It comes before the exchange of cards.
func (w *Window) MakeDynamic() {
	w.comm.engine.lock.Lock()
	defer w.comm.engine.lock.Unlock()
	w.parts[w.comm.rank].attached = new(window.Attached)
}

// Attach opens n > 0 bytes of this rank's part. It reports false if some are open already.
func (w *Window) Attach(offset, n int) bool {
	w.comm.engine.lock.Lock()
	defer w.comm.engine.lock.Unlock()
	return w.parts[w.comm.rank].attached.Add(offset, n)
}

// Detach undoes the Attach at an offset, and reports whether there was one.
func (w *Window) Detach(offset int) bool {
	w.comm.engine.lock.Lock()
	defer w.comm.engine.lock.Unlock()
	return w.parts[w.comm.rank].attached.Remove(offset)
}

// admits reports whether n bytes at an offset are open, or with a layout its runs.
func (p *part) admits(offset, n int, l *layout.Layout) bool {
	switch {
	case p.attached == nil:
		return true
	case l != nil:
		return p.attached.CoversRuns(offset, l)
	}
	return p.attached.Covers(offset, n)
}

// strayError describes an access that a part does not admit.
func (p *part) strayError(origin int, action window.Action, offset, n int) error {
	return fault.Argumentf("rank %d's %v of %d bytes at the address %#x is not within memory that its target has attached to the window",
		origin, action, n, memory.Address(p.Data)+uintptr(offset))
}

// uses reports whether other ranks can reach any of some pages through the part.
func (p *part) uses(pages []byte) bool {
	return memory.Overlap(p.Data, pages) && (p.attached == nil || p.attached.Touches(int(memory.Address(pages)-memory.Address(p.Data)), len(pages)))
}
