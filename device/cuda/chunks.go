package cuda

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// granuleProperties makes chunks exportable, and fit for NCCL's RDMA, where
// the GPU allows.
func granuleProperties(g gpu) (allocationProperties, error) {
	files, err1 := g.attribute(attributeFileHandles)
	rdma, err2 := g.attribute(attributeRDMAWithVMM)
	return allocationProperties{
		kind:        allocationPinned,
		handleTypes: int32(files) * handleTypeFile,
		location:    location{locationDevice, int32(g)},
		rdmaCapable: uint8(rdma),
	}, cmp.Or(err1, err2)
}

// Reserve implements [device.Device].
func (d *Device) Reserve(n int) (device.Buffer, error) {
	b, err := d.reserve(n)
	if err == nil {
		d.enter(b, regions.Reserve, backing{})
	}
	return b, err
}

func (d *Device) reserve(n int) (device.Buffer, error) {
	if err := rules.Reservation(n); err != nil {
		return device.Buffer{}, err
	}
	b := device.Buffer{Len: n}
	if err := d.call(cuMemAddressReserve, uintptr(unsafe.Pointer(&b.Ptr)), uintptr(n), device.Granule, 0, 0); err != nil {
		return device.Buffer{}, err
	}
	return b, nil
}

func (d *Device) unreserve(b device.Buffer, chunks []regions.Chunk) error {
	return errors.Join(d.unmap(chunks), d.destroy(chunks), d.release(cuMemAddressFree, uintptr(b.Ptr), uintptr(b.Len)))
}

// withTable calls f with the table of regions locked. Its callers hold
// d.mapping, so that the chunks that f saw stay as they are.
func (d *Device) withTable(f func() error) error {
	if d.closed.Load() {
		return device.ErrClosed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return f()
}

// Back implements [device.Device].
func (d *Device) Back(b device.Buffer) error { return d.BackChunks(b, device.Granule) }

// BackChunks implements [device.Device].
func (d *Device) BackChunks(b device.Buffer, size int) error {
	if err := rules.Chunk(size); err != nil || b.Len == 0 {
		return err
	}
	d.mapping.Lock()
	defer d.mapping.Unlock()
	var r *region
	err := d.withTable(func() (err error) {
		r, err = d.memory.Unbacked(b)
		return err
	})
	if err != nil {
		return err
	}
	if b.Len/size >= manyChunks {
		free, err := d.Available()
		if err != nil || free < b.Len {
			return cmp.Or(err, error(&device.OutOfMemoryError{Requested: b.Len, Available: free, Capacity: d.info.Capacity}))
		}
	}
	left := b.Len
	chunks, err := d.mapNew(b, func() (handle uintptr, n int, err error) {
		n = min(size, left)
		left -= n
		err = d.call(cuMemCreate, uintptr(unsafe.Pointer(&handle)), uintptr(n), uintptr(unsafe.Pointer(&d.properties)), 0)
		return handle, n, err
	})
	if err != nil {
		return d.sized(b.Len, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.memory.Attach(r, chunks)
	return nil
}

// From manyChunks on, BackChunks first asks whether they fit, so that a request
// that cannot succeed does not fill the GPU on its way to failing.
const manyChunks = 16

// mapNew fills b with the physical allocations that next returns: all, or none.
func (d *Device) mapNew(b device.Buffer, next func() (handle uintptr, size int, err error)) ([]regions.Chunk, error) {
	var chunks []regions.Chunk
	for at := b.Ptr; at < b.End(); {
		handle, size, err := next()
		if err != nil {
			return nil, errors.Join(err, d.destroy(chunks))
		}
		chunks = append(chunks, regions.Chunk{Buffer: device.Buffer{Ptr: at, Len: size}, Handle: handle})
		at += device.Ptr(size)
	}
	if err := d.mapAll(chunks); err != nil {
		return nil, errors.Join(err, d.destroy(chunks))
	}
	return chunks, nil
}

// mapAll maps chunks that lie end to end, and grants access: all, or none.
func (d *Device) mapAll(chunks []regions.Chunk) error {
	for i, c := range chunks {
		if err := d.call(cuMemMap, uintptr(c.Ptr), uintptr(c.Len), 0, c.Handle, 0); err != nil {
			return errors.Join(err, d.unmap(chunks[:i]))
		}
	}
	all, access := regions.Extent(chunks), accessDescription{d.properties.location, accessReadWrite}
	if err := d.call(cuMemSetAccess, uintptr(all.Ptr), uintptr(all.Len), uintptr(unsafe.Pointer(&access)), 1); err != nil {
		return errors.Join(err, d.unmap(chunks))
	}
	return nil
}

// unmap makes one call for each run of chunks that lie end to end, as NVIDIA's
// sample vectorAddMMAP does.
func (d *Device) unmap(chunks []regions.Chunk) (err error) {
	for len(chunks) > 0 {
		n := 1
		for n < len(chunks) && chunks[n].Ptr == chunks[n-1].End() {
			n++
		}
		run := regions.Extent(chunks[:n])
		err = cmp.Or(err, d.release(cuMemUnmap, uintptr(run.Ptr), uintptr(run.Len)))
		chunks = chunks[n:]
	}
	return err
}

// destroy releases the physical allocations of chunks.
func (d *Device) destroy(chunks []regions.Chunk) (err error) {
	for _, c := range chunks {
		err = cmp.Or(err, d.release(cuMemRelease, c.Handle))
	}
	return err
}

// Remap implements [device.Device].
func (d *Device) Remap(to device.Ptr, from ...device.Buffer) error {
	if len(from) == 0 {
		return nil
	}
	d.mapping.Lock()
	defer d.mapping.Unlock()
	var m regions.Remapping[backing]
	err := d.withTable(func() (err error) {
		m, err = d.memory.PlanRemap(to, from)
		return err
	})
	if err != nil {
		return err
	}
	// A chunk may be mapped twice, so a failure here leaves it where it was.
	if err := d.mapAll(m.Chunks); err != nil {
		return err
	}
	old := make([][]regions.Chunk, len(from))
	d.mu.Lock()
	for i, b := range from {
		old[i] = m.Sources[i].Detach(b)
	}
	d.memory.Attach(m.Target, m.Chunks)
	d.mu.Unlock()
	for _, chunks := range old {
		err = cmp.Or(err, d.unmap(chunks))
	}
	return err
}

// Unback implements [device.Device].
func (d *Device) Unback(b device.Buffer) error {
	if b.Len == 0 {
		return nil
	}
	d.mapping.Lock()
	defer d.mapping.Unlock()
	var chunks []regions.Chunk
	err := d.withTable(func() error {
		r, err := d.memory.Backed(b)
		if err == nil {
			chunks = r.Detach(b)
		}
		return err
	})
	return errors.Join(err, d.unmap(chunks), d.destroy(chunks))
}
