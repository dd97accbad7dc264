package pack

import (
	"context"
	"errors"
	"unsafe"

	"github.com/rankwire/rankwire/device"
)

const (
	// One launch takes at most so many strips and runs; more take more launches.
	maxStrips = 1024
	maxRuns   = 8192

	stripsBytes = maxStrips * int(unsafe.Sizeof(strip{}))
	tableBytes  = stripsBytes + maxRuns*int(unsafe.Sizeof(run{}))

	tileBytes = 8 << 10 // what one warp copies
	threads   = 256

	// maxDeclared is the most pieces of one launch that the host device is told
	// of one by one, so that it finds hazards on them.
	maxDeclared = 1 << 14
)

// A Device copies with a kernel, on a stream of its own. It allocates nothing on
// the device after NewDevice, and is for one goroutine at a time. Its calls
// return when the device has finished with their memory, error or not.
type Device struct {
	device  device.Device
	buffers []device.Buffer
	stream  device.Stream
	pinned  []byte        // a table, then a sum
	memory  device.Buffer // the same on the device
	part    Table         // in pinned
	args    []device.Arg
	scratch [batchLen]int
}

// NewDevice prepares to copy to or from the cache in buffers.
func NewDevice(dev device.Device, buffers []device.Buffer) (*Device, error) {
	d := &Device{device: dev, buffers: buffers}
	err := errors.Join(dev.Load(copyKernel), dev.Load(sumKernel))
	if err == nil {
		d.stream, err = dev.NewStream()
	}
	if err == nil {
		d.pinned, err = dev.AllocPinned(tableBytes + 8)
	}
	if err == nil {
		d.memory, err = dev.Alloc(tableBytes + 8)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.part.strips, d.part.runs = device.View[strip](d.pinned[:stripsBytes]), device.View[run](d.pinned[stripsBytes:tableBytes])
	return d, nil
}

// Copy moves the bytes of t's packed form that start at from and fill packed.
func (d *Device) Copy(t *Table, from int, packed device.Buffer) error {
	for packed.Len > 0 {
		if err := d.device.Touch(d.pinned, device.Write); err != nil {
			return err
		}
		n := t.cut(&d.part, from, from+packed.Len) - from
		if err := errors.Join(d.launch(from, packed.Slice(0, n)), d.finish()); err != nil {
			return err
		}
		from, packed = from+n, packed.Slice(n, packed.Len-n)
	}
	return nil
}

// CopyPinned is Copy for packed bytes in pinned host memory, which pass through
// scratch, of the same length. The CPU may use packed before and after the call.
func (d *Device) CopyPinned(t *Table, from int, packed []byte, scratch device.Buffer) error {
	var err error
	if t.direction == Gather {
		err = d.Copy(t, from, scratch)
		if err == nil {
			err = errors.Join(d.stream.Download(packed, scratch), d.finish())
		}
	} else {
		err = d.stream.Upload(scratch, packed)
		if err == nil {
			err = d.Copy(t, from, scratch)
		}
		if err != nil {
			err = errors.Join(err, d.finish())
		}
	}
	return errors.Join(err, d.device.Touch(packed, device.Write))
}

// finish waits for the stream. If that fails, its work may still be running, and
// only waiting for the whole device can tell that it is not.
func (d *Device) finish() error {
	err := d.stream.Sync(context.Background())
	if err != nil {
		err = errors.Join(err, d.device.Sync())
	}
	return err
}

func (d *Device) launch(from int, packed device.Buffer) error {
	t := &d.part
	for i := range t.strips {
		t.strips[i].origin = int(d.buffers[t.strips[i].buffer].Ptr)
	}
	strips, runs := device.Bytes(t.strips), device.Bytes(t.runs)
	stripsAt, runsAt := d.memory.Slice(0, len(strips)), d.memory.Slice(stripsBytes, len(runs))
	if err := errors.Join(d.stream.Upload(stripsAt, strips), d.stream.Upload(runsAt, runs)); err != nil {
		return err
	}
	mode := pick(t.direction, device.Read, device.Write)
	d.args = append(d.args[:0], device.In(stripsAt), device.Int(len(t.strips)), device.In(runsAt),
		pick(t.direction, device.Out(packed), device.In(packed)),
		device.Int(from), device.Int(from+packed.Len), device.Int(tileBytes), device.Int(int(t.direction)))
	for _, b := range d.buffers {
		d.args = append(d.args, device.Indirect(b, mode|device.Scattered))
	}
	if d.device.Info().Kind == device.Host {
		d.declare(from, from+packed.Len, mode)
	}
	tiles := (packed.Len + tileBytes - 1) / tileBytes
	return d.stream.Launch(copyKernel, device.Cover(32*tiles, threads), d.args...)
}

func (d *Device) declare(from, to int, mode device.Mode) {
	for b := range d.part.batches(from, to, &d.scratch) {
		if len(d.args) > maxDeclared {
			return
		}
		for _, at := range b.offsets {
			d.args = append(d.args, device.Indirect(d.buffers[b.buffer].Slice(at, b.width), mode))
		}
	}
}

// Sum returns a checksum of packed, which is aligned to 8 bytes.
func (d *Device) Sum(packed device.Buffer) (uint64, error) {
	sum, result := d.memory.Slice(tableBytes, 8), d.pinned[tableBytes:]
	grid := device.Cover(packed.Len/128+1, threads)
	err := errors.Join(
		d.stream.Fill(sum, 0),
		d.stream.Launch(sumKernel, grid, device.In(packed), device.Int(packed.Len), device.InOut(sum)),
		d.stream.Download(result, sum),
		d.finish(),
		d.device.Touch(result, device.Read))
	return device.View[uint64](result)[0], err
}

// Close frees what NewDevice allocated.
func (d *Device) Close() error {
	var err error
	if d.stream != nil {
		err = d.stream.Close()
	}
	if d.pinned != nil {
		err = errors.Join(err, d.device.FreePinned(d.pinned))
	}
	if d.memory.Len > 0 {
		err = errors.Join(err, d.device.Free(d.memory))
	}
	return err
}
