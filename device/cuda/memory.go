package cuda

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// backing is what the driver gave us for a region, besides its address.
type backing struct {
	ipc *ipcHandle // of an allocation, once exported
}

type region = regions.Region[backing]

// Available implements [device.Device].
func (d *Device) Available() (int, error) {
	var free, total uint64
	err := d.call(cuMemGetInfo, uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return int(free), err
}

// sized adds the sizes to the driver's refusal of device memory.
func (d *Device) sized(n int, err error) error {
	if !errors.Is(err, device.ErrOutOfMemory) {
		return err
	}
	free, _ := d.Available() // 0 will do if this fails too
	return &device.OutOfMemoryError{Requested: n, Available: free, Capacity: d.info.Capacity}
}

func (d *Device) enter(b device.Buffer, origin regions.Origin, data backing) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.memory.Add(b, origin, data)
}

// Alloc implements [device.Device].
func (d *Device) Alloc(n int) (device.Buffer, error) {
	if err := rules.Size(n); err != nil || n == 0 {
		return device.Buffer{}, err
	}
	b := device.Buffer{Len: n}
	if err := d.call(cuMemAlloc, uintptr(unsafe.Pointer(&b.Ptr)), uintptr(n)); err != nil {
		return device.Buffer{}, d.sized(n, err)
	}
	d.enter(b, regions.Alloc, backing{})
	return b, nil
}

// AllocPinned implements [device.Device].
func (d *Device) AllocPinned(n int) ([]byte, error) {
	if err := rules.Size(n); err != nil || n == 0 {
		return nil, err
	}
	var first *byte
	err := d.call(cuMemHostAlloc, uintptr(unsafe.Pointer(&first)), uintptr(n), hostAllocPortable|hostAllocDeviceMap)
	if errors.Is(err, device.ErrOutOfMemory) {
		return nil, &device.OutOfMemoryError{Pinned: true, Requested: n}
	} else if err != nil {
		return nil, err
	}
	p := unsafe.Slice(first, n)
	d.enter(device.Mapped(p), regions.AllocPinned, backing{})
	return p, nil
}

// Touch implements [device.Device].
func (d *Device) Touch([]byte, device.Mode) error { return nil }

func (d *Device) isPinned(p []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.memory.IsPinned(p)
}

// Free implements [device.Device].
func (d *Device) Free(b device.Buffer) error { return d.free(b, regions.Alloc) }

// FreePinned implements [device.Device].
func (d *Device) FreePinned(p []byte) error { return d.free(device.Mapped(p), regions.AllocPinned) }

// Unreserve implements [device.Device].
func (d *Device) Unreserve(b device.Buffer) error { return d.free(b, regions.Reserve) }

func (d *Device) free(b device.Buffer, origin regions.Origin) error {
	if b == (device.Buffer{}) {
		return nil
	}
	if d.closed.Load() {
		return device.ErrClosed
	}
	if origin == regions.Reserve {
		d.mapping.Lock()
		defer d.mapping.Unlock()
	}
	d.mu.Lock()
	r, err := d.memory.Exact(b, origin)
	if err == nil {
		d.memory.Remove(r)
	}
	d.mu.Unlock()
	switch {
	case err != nil:
		return err
	case origin == regions.Alloc:
		return d.release(cuMemFree, uintptr(b.Ptr))
	case origin == regions.AllocPinned:
		return d.release(cuMemFreeHost, uintptr(b.Ptr))
	}
	return d.unreserve(b, r.Chunks(b))
}

func (d *Device) releaseMemory() error {
	d.mu.Lock()
	own, imports := d.memory.Regions(), slices.Clone(d.imports)
	d.mu.Unlock()
	var errs []error
	for _, i := range imports {
		errs = append(errs, d.Unimport(i.Buffer))
	}
	for _, r := range own {
		errs = append(errs, d.free(r.Buffer, r.Origin))
	}
	return errors.Join(errs...)
}
