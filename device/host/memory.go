package host

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// Poison is the value of every byte of fresh memory.
const Poison = 0xA5

const anonymous = unix.MAP_PRIVATE | unix.MAP_ANON

// A mapping is the memory behind a region. Device addresses are the addresses
// of these mappings, which lie outside the Go heap.
type mapping struct {
	owner     *Device
	whole     []byte // as mapped, with any padding for alignment
	importers []importer
}

type region = regions.Region[mapping]

func bytesOf(r *region, b device.Buffer) []byte {
	return r.Data.whole[b.Ptr-device.Mapped(r.Data.whole).Ptr:][:b.Len:b.Len]
}

func fill(p []byte, value byte) {
	if value == 0 || len(p) == 0 {
		clear(p)
		return
	}
	p[0] = value
	for done := 1; done < len(p); {
		done += copy(p[done:], p[:min(done, 16<<10)])
	}
}

// Available implements [device.Device].
func (d *Device) Available() (int, error) {
	machine.Lock()
	defer machine.Unlock()
	return d.config.Capacity - d.stats.DeviceBytes, d.usable()
}

// room checks that n more bytes fit.
func (d *Device) room(n int, origin regions.Origin) error {
	limit, used := d.config.Capacity, d.stats.DeviceBytes
	pinned := origin == regions.AllocPinned
	if pinned {
		if d.config.PinnedCapacity == 0 {
			return nil
		}
		limit, used = max(d.config.PinnedCapacity, 0), d.stats.PinnedBytes
	}
	if n > limit-used {
		return &device.OutOfMemoryError{Pinned: pinned, Requested: n, Available: limit - used, Capacity: limit}
	}
	return nil
}

// account adds n bytes, or takes them away.
func (d *Device) account(n int, origin regions.Origin) {
	d.stats.MemoryCalls++
	switch origin {
	case regions.AllocPinned:
		d.stats.PinnedBytes += n
	case regions.Reserve:
		d.stats.ReservedBytes += n
	default:
		d.stats.DeviceBytes += n
		d.stats.PeakDeviceBytes = max(d.stats.PeakDeviceBytes, d.stats.DeviceBytes)
	}
}

func refused(n int, err error) error {
	return fmt.Errorf("%w: the system refused %d bytes: %w", device.ErrOutOfMemory, n, err)
}

// allocate returns memory that is not poisoned yet.
func (d *Device) allocate(n int, origin regions.Origin) ([]byte, error) {
	if err := rules.Size(n); err != nil {
		return nil, err
	}
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil || n == 0 {
		return nil, err
	}
	if err := d.room(n, origin); err != nil {
		return nil, err
	}
	p, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, anonymous)
	if err != nil {
		return nil, refused(n, err)
	}
	preferHugePages(p)
	machine.memory.Add(device.Mapped(p), origin, mapping{owner: d, whole: p})
	d.account(n, origin)
	return p, nil
}

// Alloc implements [device.Device].
func (d *Device) Alloc(n int) (device.Buffer, error) {
	p, err := d.allocate(n, regions.Alloc)
	fill(p, Poison)
	return device.Mapped(p), err
}

// AllocPinned implements [device.Device].
func (d *Device) AllocPinned(n int) ([]byte, error) {
	p, err := d.allocate(n, regions.AllocPinned)
	fill(p, Poison)
	return p, err
}

// Free implements [device.Device].
func (d *Device) Free(b device.Buffer) error { return d.release("Free", b, regions.Alloc) }

// FreePinned implements [device.Device].
func (d *Device) FreePinned(p []byte) error {
	return d.release("FreePinned", device.Mapped(p), regions.AllocPinned)
}

// Unreserve implements [device.Device].
func (d *Device) Unreserve(b device.Buffer) error { return d.release("Unreserve", b, regions.Reserve) }

func (d *Device) release(call string, b device.Buffer, origin regions.Origin) error {
	if b == (device.Buffer{}) {
		return nil
	}
	machine.Lock()
	defer machine.Unlock()
	r, err := d.own(machine.memory.Exact(b, origin))
	if err != nil {
		return err
	}
	if err := d.cpuAccess(call, b, release); err != nil {
		return err
	}
	return d.unmap(r)
}

// abandon releases a region once the streams of other devices are done with it.
func (d *Device) abandon(r *region) error {
	for {
		earlier, _, _ := machine.checker.conflict(nil, r.Buffer, release)
		if earlier == nil {
			return d.unmap(r)
		}
		_ = earlier.stream.finish(context.Background()) // a fault is the other device's to report
	}
}

func (d *Device) unmap(r *region) error {
	machine.memory.Remove(r)
	d.account(-r.Len, r.Origin)
	if r.Origin == regions.Reserve {
		for _, c := range r.Chunks(r.Buffer) {
			d.stats.DeviceBytes -= c.Len
		}
	}
	return unix.Munmap(r.Data.whole)
}

// own passes on the result of a lookup if the region is this device's.
func (d *Device) own(r *region, err error) (*region, error) {
	switch {
	case d.closed:
		return nil, device.ErrClosed
	case err == nil && r.Data.owner != d:
		return nil, rules.Invalid("%v belongs to another device", r.Buffer)
	}
	return r, err
}

// resolve returns the bytes of b, if this device's work may access them.
func (d *Device) resolve(b device.Buffer) ([]byte, error) {
	if b.Len == 0 {
		return nil, nil
	}
	r, err := machine.memory.Usable(b)
	if err != nil {
		return nil, err
	}
	imported := func(i importer) bool { return i.device == d && i.Contains(b) }
	if r.Data.owner != d && r.Origin != regions.AllocPinned && !slices.ContainsFunc(r.Data.importers, imported) {
		return nil, rules.Invalid("%v belongs to another device and is not imported", b)
	}
	return bytesOf(r, b), nil
}

// Touch implements [device.Device].
func (d *Device) Touch(p []byte, mode device.Mode) error {
	machine.Lock()
	defer machine.Unlock()
	return d.cpuAccess("Touch", device.Mapped(p), mode)
}

func (d *Device) cpuAccess(call string, b device.Buffer, mode device.Mode) error {
	return d.report(machine.checker.check(nil, call, b, mode))
}
