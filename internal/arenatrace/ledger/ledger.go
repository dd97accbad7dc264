// Package ledger is a device that only keeps accounts, so that an arena can be
// run at any scale without the memory.
package ledger

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/device"
)

// A Device hands out addresses with nothing behind them, and its streams do
// nothing. It has just the methods that an arena calls, and is not safe for
// concurrent use.
type Device struct {
	device.Device
	capacity   int
	used, peak int
	calls      int
	next       device.Ptr
	ranges     []*addressRange // in address order
}

type addressRange struct {
	device.Buffer
	backed []uint64 // a bit for each granule; nil for an allocation
}

// New returns a ledger of the given capacity in bytes.
func New(capacity int) *Device { return &Device{capacity: capacity, next: device.Granule} }

// Peak returns the most bytes that have been in use at once.
func (d *Device) Peak() int { return d.peak }

// Calls returns how many calls have allocated or released something.
func (d *Device) Calls() int { return d.calls }

// Info implements [device.Device].
func (d *Device) Info() device.Info {
	return device.Info{Kind: "ledger", Name: "ledger", Capacity: d.capacity}
}

// Available implements [device.Device].
func (d *Device) Available() (int, error) { return d.capacity - d.used, nil }

func (d *Device) charge(n int) error {
	d.calls++
	if n > d.capacity-d.used {
		return &device.OutOfMemoryError{Requested: n, Available: d.capacity - d.used, Capacity: d.capacity}
	}
	d.used += n
	d.peak = max(d.peak, d.used)
	return nil
}

func (d *Device) add(n int, backed []uint64) device.Buffer {
	r := &addressRange{device.Buffer{Ptr: d.next, Len: n}, backed}
	d.next += device.Ptr((n/device.Granule + 1) * device.Granule)
	d.ranges = append(d.ranges, r)
	return r.Buffer
}

func (d *Device) find(b device.Buffer) (int, error) {
	i := sort.Search(len(d.ranges), func(i int) bool { return d.ranges[i].End() > b.Ptr })
	if i == len(d.ranges) || !d.ranges[i].Contains(b) {
		return 0, fmt.Errorf("%w: %v is not allocated", device.ErrInvalid, b)
	}
	return i, nil
}

// Alloc implements [device.Device].
func (d *Device) Alloc(n int) (device.Buffer, error) {
	if err := d.charge(n); err != nil {
		return device.Buffer{}, err
	}
	return d.add(n, nil), nil
}

// Reserve implements [device.Device].
func (d *Device) Reserve(n int) (device.Buffer, error) {
	d.calls++
	return d.add(n, make([]uint64, n/device.Granule/64+1)), nil
}

// Free implements [device.Device].
func (d *Device) Free(b device.Buffer) error {
	i, err := d.find(b)
	if err != nil {
		return err
	}
	r, n := d.ranges[i], 0
	if r.backed == nil {
		n = r.Len
	}
	for _, word := range r.backed {
		n += bits.OnesCount64(word) * device.Granule
	}
	d.ranges = slices.Delete(d.ranges, i, i+1)
	return d.charge(-n)
}

// Unreserve implements [device.Device].
func (d *Device) Unreserve(b device.Buffer) error { return d.Free(b) }

// Back implements [device.Device].
func (d *Device) Back(b device.Buffer) error { return d.flip(b, 0, b.Len) }

// Unback implements [device.Device].
func (d *Device) Unback(b device.Buffer) error { return d.flip(b, 1, -b.Len) }

// flip inverts the bits of b's granules, which must all be from.
func (d *Device) flip(b device.Buffer, from uint64, charge int) error {
	i, err := d.find(b)
	if err != nil {
		return err
	}
	r := d.ranges[i]
	if r.backed == nil || b.Ptr%device.Granule != 0 || b.Len%device.Granule != 0 {
		return fmt.Errorf("%w: %v is not whole granules of a reservation", device.ErrInvalid, b)
	}
	lo, hi := int(b.Ptr-r.Ptr)/device.Granule, int(b.End()-r.Ptr)/device.Granule
	for g := lo; g < hi; g++ {
		if r.backed[g/64]>>(g%64)&1 != from {
			return fmt.Errorf("%w: part of %v is backed or unbacked twice", device.ErrInvalid, b)
		}
	}
	if err := d.charge(charge); err != nil {
		return err
	}
	for g := lo; g < hi; g++ {
		r.backed[g/64] ^= 1 << (g % 64)
	}
	return nil
}

// NewStream implements [device.Device].
func (d *Device) NewStream() (device.Stream, error) { return &idleStream{}, nil }

// NewEvent implements [device.Device].
func (d *Device) NewEvent(device.EventKind) (device.Event, error) { return idleEvent{}, nil }

// Sync implements [device.Device].
func (d *Device) Sync() error { return nil }

// Close implements [device.Device].
func (d *Device) Close() error { return nil }

type idleStream struct{ device.Stream }

func (*idleStream) Copy(_, _ device.Buffer) error { return nil }
func (*idleStream) Record(device.Event) error     { return nil }
func (*idleStream) Wait(device.Event) error       { return nil }
func (*idleStream) Sync(context.Context) error    { return nil }
func (*idleStream) Capturing() bool               { return false }
func (*idleStream) Close() error                  { return nil }

type idleEvent struct{ device.Event }

func (idleEvent) Close() error { return nil }
