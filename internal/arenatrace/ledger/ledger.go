// Package ledger is a device that only keeps accounts, so that an arena can be
// run at any scale without the memory.
package ledger

import (
	"context"
	"fmt"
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
	chunks map[device.Ptr]int // lengths by address; nil for an allocation
}

// New returns a ledger of the given capacity in bytes.
func New(capacity int) *Device { return &Device{capacity: capacity, next: device.Granule} }

// Peak returns the most bytes that have been in use at once.
func (d *Device) Peak() int { return d.peak }

// Calls returns how many calls a CUDA device would have made to its driver, to
// allocate, map or release memory.
func (d *Device) Calls() int { return d.calls }

// Info implements [device.Device].
func (d *Device) Info() device.Info {
	return device.Info{Kind: "ledger", Name: "ledger", Capacity: d.capacity}
}

// Available implements [device.Device].
func (d *Device) Available() (int, error) { return d.capacity - d.used, nil }

func (d *Device) charge(n int) error {
	if n > d.capacity-d.used {
		d.calls++
		return &device.OutOfMemoryError{Requested: n, Available: d.capacity - d.used, Capacity: d.capacity}
	}
	d.used += n
	d.peak = max(d.peak, d.used)
	return nil
}

func (d *Device) add(n int, chunks map[device.Ptr]int) device.Buffer {
	r := &addressRange{device.Buffer{Ptr: d.next, Len: n}, chunks}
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
	d.calls++
	return d.add(n, nil), nil
}

// Reserve implements [device.Device].
func (d *Device) Reserve(n int) (device.Buffer, error) {
	d.calls++
	return d.add(n, map[device.Ptr]int{}), nil
}

// Free implements [device.Device].
func (d *Device) Free(b device.Buffer) error {
	i, err := d.find(b)
	if err != nil {
		return err
	}
	r := d.ranges[i]
	d.ranges = slices.Delete(d.ranges, i, i+1)
	d.calls++
	if r.chunks == nil {
		d.used -= r.Len
	}
	for at, n := range r.chunks {
		d.used -= n
		d.calls++
		if r.chunks[at+device.Ptr(n)] == 0 {
			d.calls++ // one call unmaps each run
		}
	}
	return nil
}

// Unreserve implements [device.Device].
func (d *Device) Unreserve(b device.Buffer) error { return d.Free(b) }

// chunksOf returns the chunks of the reservation that b is whole granules of.
func (d *Device) chunksOf(b device.Buffer) (map[device.Ptr]int, error) {
	i, err := d.find(b)
	if err != nil {
		return nil, err
	}
	if d.ranges[i].chunks == nil || b.Ptr%device.Granule != 0 || b.Len%device.Granule != 0 {
		return nil, fmt.Errorf("%w: %v is not whole granules of a reservation", device.ErrInvalid, b)
	}
	return d.ranges[i].chunks, nil
}

// attach maps chunks of the given lengths end to end over b.
func (d *Device) attach(b device.Buffer, lengths []int) error {
	chunks, err := d.chunksOf(b)
	if err != nil {
		return err
	}
	for _, n := range lengths {
		if chunks[b.Ptr] != 0 {
			return fmt.Errorf("%w: %#x is backed twice", device.ErrInvalid, b.Ptr)
		}
		chunks[b.Ptr] = n
		b.Ptr += device.Ptr(n)
	}
	d.calls += len(lengths) + 1 // one grants access to all
	return nil
}

// detach unmaps the chunks of b, and returns their lengths.
func (d *Device) detach(b device.Buffer) (lengths []int, err error) {
	chunks, err := d.chunksOf(b)
	if err != nil {
		return nil, err
	}
	for at := b.Ptr; at < b.End(); {
		n := chunks[at]
		if n == 0 || at+device.Ptr(n) > b.End() {
			return nil, fmt.Errorf("%w: %v is not whole chunks", device.ErrInvalid, b)
		}
		delete(chunks, at)
		lengths = append(lengths, n)
		at += device.Ptr(n)
	}
	d.calls++
	return lengths, nil
}

// BackChunks implements [device.Device].
func (d *Device) BackChunks(b device.Buffer, size int) error {
	if err := d.charge(b.Len); err != nil {
		return err
	}
	var lengths []int
	for left := b.Len; left > 0; left -= size {
		lengths = append(lengths, min(left, size))
	}
	d.calls += len(lengths)
	return d.attach(b, lengths)
}

// Remap implements [device.Device].
func (d *Device) Remap(to device.Ptr, from ...device.Buffer) error {
	var all []int
	target := device.Buffer{Ptr: to}
	for _, b := range from {
		lengths, err := d.detach(b)
		if err != nil {
			return err
		}
		all = append(all, lengths...)
		target.Len += b.Len
	}
	return d.attach(target, all)
}

// Unback implements [device.Device].
func (d *Device) Unback(b device.Buffer) error {
	lengths, err := d.detach(b)
	if err == nil {
		d.calls += len(lengths)
		d.used -= b.Len
	}
	return err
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

func (*idleStream) Copy(_, _ device.Buffer) error        { return nil }
func (*idleStream) Upload(device.Buffer, []byte) error   { return nil }
func (*idleStream) Download([]byte, device.Buffer) error { return nil }
func (*idleStream) Fill(device.Buffer, byte) error       { return nil }
func (*idleStream) Record(device.Event) error            { return nil }
func (*idleStream) Wait(device.Event) error              { return nil }
func (*idleStream) Sync(context.Context) error           { return nil }
func (*idleStream) Capturing() bool                      { return false }
func (*idleStream) Close() error                         { return nil }

type idleEvent struct{ device.Event }

func (idleEvent) Close() error { return nil }
