package cuda

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/ledger"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// Each granule is a physical allocation of its own, because the driver unmaps
// only whole ones.

// granuleProperties makes granules exportable, and fit for NCCL's RDMA, where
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
		d.enter(b, ledger.Reserve, backing{granules: make([]uintptr, n/device.Granule)})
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

func (d *Device) unreserve(b device.Buffer, granules []uintptr) error {
	return errors.Join(d.unmap(b.Ptr, granules), d.release(cuMemAddressFree, uintptr(b.Ptr), uintptr(b.Len)))
}

// reservation finds the granules of b. The caller holds d.mapping.
func (d *Device) reservation(b device.Buffer, backed bool) (serials []uint64, granules []uintptr, err error) {
	if d.closed.Load() {
		return nil, nil, device.ErrClosed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	r, err := d.memory.Reservation(b, backed)
	if err != nil {
		return nil, nil, err
	}
	first, end := r.Granules(b)
	return r.Serials[first:end], r.Data.granules[first:end], nil
}

// Back implements [device.Device].
func (d *Device) Back(b device.Buffer) error {
	if b.Len == 0 {
		return nil
	}
	d.mapping.Lock()
	defer d.mapping.Unlock()
	serials, granules, err := d.reservation(b, false)
	if err != nil {
		return err
	}
	// Asking first spares a request that cannot fit from filling the GPU.
	if free, err := d.Available(); err != nil || free < b.Len {
		return cmp.Or(err, error(&device.OutOfMemoryError{Requested: b.Len, Available: free, Capacity: d.info.Capacity}))
	}
	err = d.mapAll(b.Ptr, granules, func() (granule uintptr, err error) {
		err = d.call(cuMemCreate, uintptr(unsafe.Pointer(&granule)), device.Granule, uintptr(unsafe.Pointer(&d.properties)), 0)
		return granule, err
	})
	if err != nil {
		return d.sized(b.Len, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range serials {
		serials[i] = d.memory.Serial()
	}
	return nil
}

// mapAll fills granules from next and maps them from p on: all, or none.
func (d *Device) mapAll(p device.Ptr, granules []uintptr, next func() (uintptr, error)) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, d.unmap(p, granules))
		}
	}()
	for i := range granules {
		granule, err := next()
		if err != nil {
			return err
		}
		if err := d.call(cuMemMap, uintptr(p)+uintptr(i)*device.Granule, device.Granule, 0, granule, 0); err != nil {
			return errors.Join(err, d.release(cuMemRelease, granule))
		}
		granules[i] = granule
	}
	access := accessDescription{d.properties.location, accessReadWrite}
	return d.call(cuMemSetAccess, uintptr(p), uintptr(len(granules))*device.Granule, uintptr(unsafe.Pointer(&access)), 1)
}

// unmap releases those of the granules that are mapped.
func (d *Device) unmap(p device.Ptr, granules []uintptr) (err error) {
	for i, granule := range granules {
		if granule != 0 {
			err = cmp.Or(err,
				d.release(cuMemUnmap, uintptr(p)+uintptr(i)*device.Granule, device.Granule),
				d.release(cuMemRelease, granule))
			granules[i] = 0
		}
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
	serials, granules, err := d.reservation(b, true)
	if err != nil {
		return err
	}
	d.mu.Lock()
	clear(serials)
	d.mu.Unlock()
	return d.unmap(b.Ptr, granules)
}
