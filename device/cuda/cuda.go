// Package cuda implements [device.Device] on an NVIDIA GPU.
//
// The driver (libcuda.so.1, CUDA 12 or later) is loaded on first use, so a
// program builds with CGO_ENABLED=0 and no toolkit, and runs on machines
// without a GPU, where [Open] returns a [device.UnavailableError]. Importing
// the package makes the program link to the system's C library.
//
// A Device uses its GPU's primary context, as the CUDA runtime and NCCL do, so
// addresses and streams pass freely between them. Any goroutine may call it.
// Waits poll the driver, so that a context can end them.
package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
	"github.com/rankwire/rankwire/internal/machine"
)

// Device is a [device.Device] on a GPU.
type Device struct {
	info       device.Info
	gpu        gpu
	context    uintptr
	properties allocationProperties // of granules
	fault      atomic.Pointer[error]
	closing    sync.Once
	closed     atomic.Bool

	// No call that can wait for the GPU is made under mu, which copies take.
	mu      sync.Mutex
	memory  regions.Table[backing]
	imports []imported
	streams map[*stream]bool // open, or closed with work still queued
	events  map[*event]bool
	graphs  map[*graph]bool
	marks   []device.Event // idle, for waiting on streams
	lender  *lender

	mapping sync.Mutex // orders changes to the granules of reservations

	loading sync.Mutex
	modules map[string]uintptr // by PTX
	kernels sync.Map           // *device.Kernel to *loaded
}

var _ device.Device = (*Device)(nil)

// Open opens the GPU with the given position in [Devices]. Each call returns a
// Device that owns only what is made through it.
func Open(ordinal int) (*Device, error) {
	n, err := count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= n {
		return nil, unavailable(visibleGPUs(), fmt.Errorf("ordinal %d is not among the %d found", ordinal, n))
	}
	d := &Device{streams: map[*stream]bool{}, events: map[*event]bool{}, graphs: map[*graph]bool{}, modules: map[string]uintptr{}}
	d.info, d.gpu, err = describe(ordinal)
	if err != nil {
		return nil, err
	}
	d.properties, err = granuleProperties(d.gpu)
	if err != nil {
		return nil, err
	}
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&d.context)), uintptr(d.gpu)); err != nil {
		return nil, unavailable(d.info.UUID, err)
	}
	return d, nil
}

// OpenLocal opens the GPU of a rank, given its rank among those on its host. It
// is the one that the launcher chose, which is also the rank's Device. Without a
// launcher the local ranks take the visible GPUs in turn.
func OpenLocal(localRank int) (*Device, error) {
	n, err := count()
	if err != nil {
		return nil, err
	}
	return Open(machine.RankGPU(localRank, n))
}

// Info implements [device.Device].
func (d *Device) Info() device.Info { return d.info }

// Context returns the CUcontext, for other libraries.
func (d *Device) Context() uintptr { return d.context }

// makeCurrent binds the context to the calling thread, which is locked.
func (d *Device) makeCurrent() error {
	if d.closed.Load() {
		return device.ErrClosed
	}
	return d.note(cuCtxSetCurrent.check(cuCtxSetCurrent.invoke(d.context)))
}

// invoke calls f with the context current. It follows function.invoke's rule
// for arguments.
func (d *Device) invoke(f *function, args ...uintptr) (result, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.makeCurrent(); err != nil {
		return 0, err
	}
	r := f.invoke(args...)
	if r == notReady {
		return r, nil
	}
	return r, d.note(f.check(r))
}

// note latches an error after which the context is unusable.
func (d *Device) note(err error) error {
	if err != nil && errors.Is(err, device.ErrFault) {
		fault := err
		d.fault.CompareAndSwap(nil, &fault)
	}
	return err
}

// queue calls a function whose arguments hold no pointers to Go memory.
func (d *Device) queue(f *function, args ...uintptr) error {
	if err := d.Err(); err != nil {
		return err
	}
	_, err := d.invoke(f, args...)
	return err
}

// call is queue for arguments that may be pointers to Go memory, converted in
// the call's argument list.
//
//go:uintptrescapes
func (d *Device) call(f *function, args ...uintptr) error { return d.queue(f, args...) }

// release calls a function that releases something. After a fault that counts
// as done, since only the end of the context frees anything.
func (d *Device) release(f *function, args ...uintptr) error {
	if _, err := d.invoke(f, args...); !errors.Is(err, device.ErrFault) {
		return err
	}
	return nil
}

// Do implements [device.Device].
func (d *Device) Do(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmp.Or(d.Err(), d.makeCurrent()); err != nil {
		return err
	}
	return f()
}

// Err implements [device.Device].
func (d *Device) Err() error {
	if err := d.fault.Load(); err != nil {
		return *err
	}
	return nil
}

func keys[K comparable](d *Device, set map[K]bool) []K {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(set))
}

func track[K comparable](d *Device, set map[K]bool, k K) {
	d.mu.Lock()
	defer d.mu.Unlock()
	set[k] = true
}

// untrack removes k, and reports whether it was there.
func untrack[K comparable](d *Device, set map[K]bool, k K) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(set, k)
	return set[k]
}

// Sync implements [device.Device]. It waits for this Device's streams, not for
// other users of the context.
func (d *Device) Sync() error {
	if d.closed.Load() {
		return device.ErrClosed
	}
	var first error
	for _, s := range keys(d, d.streams) {
		if s.Capturing() {
			first = cmp.Or(first, rules.ErrSyncCapture)
		} else {
			first = cmp.Or(first, s.drain(context.Background()))
		}
	}
	return cmp.Or(d.Err(), first)
}

// Close implements [device.Device].
func (d *Device) Close() error {
	var errs []error
	d.closing.Do(func() {
		errs = append(errs, d.Sync(), d.stopLending())
		for _, g := range keys(d, d.graphs) {
			errs = append(errs, g.Close())
		}
		for _, e := range keys(d, d.events) {
			errs = append(errs, e.Close())
		}
		for _, s := range keys(d, d.streams) {
			errs = append(errs, s.destroy())
		}
		errs = append(errs, d.releaseMemory(), d.unloadModules())
		d.closed.Store(true)
		errs = append(errs, cuDevicePrimaryCtxRelease.call(uintptr(d.gpu)))
	})
	return cmp.Or(d.Err(), errors.Join(errs...))
}
