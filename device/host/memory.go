package host

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/ledger"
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

type region = ledger.Region[mapping]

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
func (d *Device) room(n int, origin ledger.Origin) error {
	limit, used := d.config.Capacity, d.stats.DeviceBytes
	pinned := origin == ledger.AllocPinned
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
func (d *Device) account(n int, origin ledger.Origin) {
	d.stats.MemoryCalls++
	switch origin {
	case ledger.AllocPinned:
		d.stats.PinnedBytes += n
	case ledger.Reserve:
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
func (d *Device) allocate(n int, origin ledger.Origin) ([]byte, error) {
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
	p, err := d.allocate(n, ledger.Alloc)
	fill(p, Poison)
	return device.Mapped(p), err
}

// AllocPinned implements [device.Device].
func (d *Device) AllocPinned(n int) ([]byte, error) {
	p, err := d.allocate(n, ledger.AllocPinned)
	fill(p, Poison)
	return p, err
}

// Reserve implements [device.Device].
func (d *Device) Reserve(n int) (device.Buffer, error) {
	if err := rules.Reservation(n); err != nil {
		return device.Buffer{}, err
	}
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil {
		return device.Buffer{}, err
	}
	p, err := unix.Mmap(-1, 0, n+device.Granule, unix.PROT_NONE, anonymous|unix.MAP_NORESERVE)
	if err != nil {
		return device.Buffer{}, refused(n, err)
	}
	whole := device.Mapped(p)
	b := whole.Slice(int(-whole.Ptr%device.Granule), n)
	machine.memory.Add(b, ledger.Reserve, mapping{owner: d, whole: p})
	d.account(n, ledger.Reserve)
	return b, nil
}

// Back implements [device.Device].
func (d *Device) Back(b device.Buffer) error {
	p, err := d.back(b)
	fill(p, Poison)
	return err
}

func (d *Device) back(b device.Buffer) ([]byte, error) {
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil || b.Len == 0 {
		return nil, err
	}
	r, err := d.own(machine.memory.Reservation(b, false))
	if err != nil {
		return nil, err
	}
	if err := d.room(b.Len, ledger.Alloc); err != nil {
		return nil, err
	}
	p := bytesOf(r, b)
	if err := unix.Mprotect(p, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return nil, refused(b.Len, err)
	}
	preferHugePages(p)
	for i, end := r.Granules(b); i < end; i++ {
		r.Serials[i] = machine.memory.Serial()
	}
	d.account(b.Len, ledger.Alloc)
	return p, nil
}

// Unback implements [device.Device].
func (d *Device) Unback(b device.Buffer) error {
	if b.Len == 0 {
		return nil
	}
	machine.Lock()
	defer machine.Unlock()
	r, err := d.own(machine.memory.Reservation(b, true))
	if err != nil {
		return err
	}
	if err := d.cpuAccess("Unback", b, release); err != nil {
		return err
	}
	at := unsafe.Pointer(&bytesOf(r, b)[0])
	if _, err := unix.MmapPtr(-1, 0, at, uintptr(b.Len), unix.PROT_NONE, anonymous|unix.MAP_NORESERVE|unix.MAP_FIXED); err != nil {
		return fmt.Errorf("unback %v: %w", b, err)
	}
	first, end := r.Granules(b)
	clear(r.Serials[first:end])
	r.Data.importers = slices.DeleteFunc(r.Data.importers, func(i importer) bool { return i.Overlaps(b) })
	d.account(-b.Len, ledger.Alloc)
	return nil
}

// Free implements [device.Device].
func (d *Device) Free(b device.Buffer) error { return d.release("Free", b, ledger.Alloc) }

// FreePinned implements [device.Device].
func (d *Device) FreePinned(p []byte) error {
	return d.release("FreePinned", device.Mapped(p), ledger.AllocPinned)
}

// Unreserve implements [device.Device].
func (d *Device) Unreserve(b device.Buffer) error { return d.release("Unreserve", b, ledger.Reserve) }

func (d *Device) release(call string, b device.Buffer, origin ledger.Origin) error {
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
	if r.Origin == ledger.Reserve {
		for _, serial := range r.Serials {
			if serial != 0 {
				d.stats.DeviceBytes -= device.Granule
			}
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
	if r.Data.owner != d && r.Origin != ledger.AllocPinned && !slices.ContainsFunc(r.Data.importers, imported) {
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
