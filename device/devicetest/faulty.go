package devicetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// ErrInjected is wrapped by every failure that [Faulty] causes. Those of Alloc,
// AllocPinned, Reserve and Back wrap device.ErrOutOfMemory too.
var ErrInjected = errors.New("injected failure")

// Faulty is a device whose Nth operation fails and has no effect.
//
// An operation is a call of a device or stream method that acquires something
// or queues work, or a stream's Sync, and goes by the method's name. Calls that
// release something never fail, so that a test can demand that nothing leaks.
type Faulty struct {
	device.Device

	mu     sync.Mutex
	names  []string
	count  int
	target int
	drop   bool
}

// NewFaulty wraps d. Nothing fails until FailAt is called.
func NewFaulty(d device.Device) *Faulty { return &Faulty{Device: d} }

// FailAt restarts the count and makes operation n fail, counting from 1; 0
// fails none. If names are given, only those operations count.
func (f *Faulty) FailAt(n int, names ...string) { f.arm(n, names, false) }

// DropAt is like FailAt, but the operation is left out and reports success.
// With the name "Wait" it proves that a wait is needed. Only the stream methods
// that return nothing but an error count.
func (f *Faulty) DropAt(n int, names ...string) { f.arm(n, names, true) }

func (f *Faulty) arm(n int, names []string, drop bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count, f.target, f.names, f.drop = 0, n, names, drop
}

// Count returns how many operations have been counted.
func (f *Faulty) Count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.count
}

// Fired reports whether the chosen operation has been reached.
func (f *Faulty) Fired() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.target > 0 && f.count >= f.target
}

// step counts an operation, and says whether to leave it out and with what error.
func (f *Faulty) step(name string, droppable bool) (skip bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.names) > 0 && !slices.Contains(f.names, name) || f.drop && !droppable {
		return false, nil
	}
	f.count++
	if f.count != f.target {
		return false, nil
	}
	switch {
	case f.drop:
		return true, nil
	case name == "Alloc" || name == "AllocPinned" || name == "Reserve" || name == "Back":
		return true, fmt.Errorf("%s: %w: %w", name, ErrInjected, device.ErrOutOfMemory)
	}
	return true, fmt.Errorf("%s: %w", name, ErrInjected)
}

func acquire[A, R any](f *Faulty, name string, call func(A) (R, error), arg A) (none R, err error) {
	if skip, err := f.step(name, false); skip {
		return none, err
	}
	return call(arg)
}

// Alloc implements [device.Device].
func (f *Faulty) Alloc(n int) (device.Buffer, error) { return acquire(f, "Alloc", f.Device.Alloc, n) }

// Reserve implements [device.Device].
func (f *Faulty) Reserve(n int) (device.Buffer, error) {
	return acquire(f, "Reserve", f.Device.Reserve, n)
}

// Back implements [device.Device].
func (f *Faulty) Back(b device.Buffer) error {
	if skip, err := f.step("Back", false); skip {
		return err
	}
	return f.Device.Back(b)
}

// BackChunks implements [device.Device]. It counts as a call of Back.
func (f *Faulty) BackChunks(b device.Buffer, size int) error {
	if skip, err := f.step("Back", false); skip {
		return err
	}
	return f.Device.BackChunks(b, size)
}

// Remap implements [device.Device].
func (f *Faulty) Remap(to device.Ptr, from ...device.Buffer) error {
	if skip, err := f.step("Remap", false); skip {
		return err
	}
	return f.Device.Remap(to, from...)
}

// AllocPinned implements [device.Device].
func (f *Faulty) AllocPinned(n int) ([]byte, error) {
	return acquire(f, "AllocPinned", f.Device.AllocPinned, n)
}

// NewEvent implements [device.Device].
func (f *Faulty) NewEvent(kind device.EventKind) (device.Event, error) {
	return acquire(f, "NewEvent", f.Device.NewEvent, kind)
}

// Load implements [device.Device].
func (f *Faulty) Load(k *device.Kernel) error {
	if skip, err := f.step("Load", false); skip {
		return err
	}
	return f.Device.Load(k)
}

// Export implements [device.Device].
func (f *Faulty) Export(b device.Buffer) (device.Handle, error) {
	return acquire(f, "Export", f.Device.Export, b)
}

// Import implements [device.Device].
func (f *Faulty) Import(h device.Handle) (device.Buffer, error) {
	return acquire(f, "Import", f.Device.Import, h)
}

// ExportEvent implements [device.Device].
func (f *Faulty) ExportEvent(e device.Event) (device.Handle, error) {
	return acquire(f, "ExportEvent", f.Device.ExportEvent, e)
}

// ImportEvent implements [device.Device].
func (f *Faulty) ImportEvent(h device.Handle) (device.Event, error) {
	return acquire(f, "ImportEvent", f.Device.ImportEvent, h)
}

// NewStream implements [device.Device].
func (f *Faulty) NewStream() (device.Stream, error) {
	if skip, err := f.step("NewStream", false); skip {
		return nil, err
	}
	s, err := f.Device.NewStream()
	if err != nil {
		return nil, err
	}
	return &faultyStream{s, f}, nil
}

type faultyStream struct {
	device.Stream
	faulty *Faulty
}

func (s *faultyStream) queue(name string, call func() error) error {
	if skip, err := s.faulty.step(name, true); skip {
		return err
	}
	return call()
}

func (s *faultyStream) Copy(dst, src device.Buffer) error {
	return s.queue("Copy", func() error { return s.Stream.Copy(dst, src) })
}

func (s *faultyStream) Upload(dst device.Buffer, src []byte) error {
	return s.queue("Upload", func() error { return s.Stream.Upload(dst, src) })
}

func (s *faultyStream) Download(dst []byte, src device.Buffer) error {
	return s.queue("Download", func() error { return s.Stream.Download(dst, src) })
}

func (s *faultyStream) Fill(dst device.Buffer, value byte) error {
	return s.queue("Fill", func() error { return s.Stream.Fill(dst, value) })
}

func (s *faultyStream) Launch(k *device.Kernel, grid device.Grid, args ...device.Arg) error {
	return s.queue("Launch", func() error { return s.Stream.Launch(k, grid, args...) })
}

func (s *faultyStream) Foreign(name string, ranges []device.Arg, enqueue func(uintptr) error) error {
	return s.queue("Foreign", func() error { return s.Stream.Foreign(name, ranges, enqueue) })
}

func (s *faultyStream) Record(e device.Event) error {
	return s.queue("Record", func() error { return s.Stream.Record(e) })
}

func (s *faultyStream) Wait(e device.Event) error {
	return s.queue("Wait", func() error { return s.Stream.Wait(e) })
}

func (s *faultyStream) Sync(ctx context.Context) error {
	return s.queue("Sync", func() error { return s.Stream.Sync(ctx) })
}

func (s *faultyStream) Replay(g device.Graph) error {
	return s.queue("Replay", func() error { return s.Stream.Replay(g) })
}

func (s *faultyStream) Capture(body func() error) (device.Graph, error) {
	return acquire(s.faulty, "Capture", s.Stream.Capture, body)
}
