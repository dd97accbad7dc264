package host

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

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
	machine.memory.Add(b, regions.Reserve, mapping{owner: d, whole: p})
	d.account(n, regions.Reserve)
	return b, nil
}

// Back implements [device.Device].
func (d *Device) Back(b device.Buffer) error { return d.BackChunks(b, device.Granule) }

// BackChunks implements [device.Device].
func (d *Device) BackChunks(b device.Buffer, size int) error {
	if err := rules.Chunk(size); err != nil {
		return err
	}
	p, err := d.back(b, size)
	fill(p, Poison)
	return err
}

func (d *Device) back(b device.Buffer, size int) ([]byte, error) {
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil || b.Len == 0 {
		return nil, err
	}
	r, err := d.own(machine.memory.Unbacked(b))
	if err != nil {
		return nil, err
	}
	if err := d.room(b.Len, regions.Alloc); err != nil {
		return nil, err
	}
	p, err := attach(r, regions.Cut(b, size))
	if err == nil {
		d.account(b.Len, regions.Alloc)
	}
	return p, err
}

// attach makes the addresses of chunks accessible, and returns their bytes.
func attach(r *region, chunks []regions.Chunk) ([]byte, error) {
	p := bytesOf(r, regions.Extent(chunks))
	if err := unix.Mprotect(p, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return nil, refused(len(p), err)
	}
	preferHugePages(p)
	machine.memory.Attach(r, chunks)
	return p, nil
}

// detach gives the memory behind b back to the system, and keeps the addresses.
func detach(r *region, b device.Buffer) error {
	at := unsafe.Pointer(&bytesOf(r, b)[0])
	if _, err := unix.MmapPtr(-1, 0, at, uintptr(b.Len), unix.PROT_NONE, anonymous|unix.MAP_NORESERVE|unix.MAP_FIXED); err != nil {
		return fmt.Errorf("unback %v: %w", b, err)
	}
	r.Detach(b)
	r.Data.importers = slices.DeleteFunc(r.Data.importers, func(i importer) bool { return i.Overlaps(b) })
	return nil
}

// Remap implements [device.Device]. It copies, which every system can do.
func (d *Device) Remap(to device.Ptr, from ...device.Buffer) error {
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil || len(from) == 0 {
		return err
	}
	m, err := machine.memory.PlanRemap(to, from)
	if _, err := d.own(m.Target, err); err != nil {
		return err
	}
	for i, b := range from {
		if _, err := d.own(m.Sources[i], nil); err != nil {
			return err
		}
		if err := d.cpuAccess("Remap", b, release); err != nil {
			return err
		}
	}
	p, err := attach(m.Target, m.Chunks)
	if err != nil {
		return err
	}
	for i, b := range from {
		p = p[copy(p, bytesOf(m.Sources[i], b)):]
		err = errors.Join(err, detach(m.Sources[i], b))
	}
	d.account(0, regions.Alloc)
	return err
}

// Unback implements [device.Device].
func (d *Device) Unback(b device.Buffer) error {
	if b.Len == 0 {
		return nil
	}
	machine.Lock()
	defer machine.Unlock()
	r, err := d.own(machine.memory.Backed(b))
	if err != nil {
		return err
	}
	if err := d.cpuAccess("Unback", b, release); err != nil {
		return err
	}
	if err := detach(r, b); err != nil {
		return err
	}
	d.account(-b.Len, regions.Alloc)
	return nil
}
