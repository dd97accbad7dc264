package cuda

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// Memory is shared in three ways. An allocation goes by CUDA IPC. Chunks go
// as file descriptors, which their exporter lends over a socket. Within one
// process, where the driver refuses both, the address itself is valid.

type memoryHandle struct {
	Process  [16]byte
	Loan     loan
	Offset   uint64 // from the start of the allocation or of the first chunk
	Mapped   uint64 // bytes in the chunks that the memory touches
	Granular bool
	IPC      ipcHandle
}

type eventHandle struct {
	Process [16]byte
	Serial  uint64
	IPC     ipcHandle
}

// What this process has exported, for importers within it.
var (
	exporters      sync.Map // lender.name to *Device
	exportedEvents sync.Map // serial to *event
	eventSerials   atomic.Uint64
)

type imported struct {
	device.Buffer
	close func() error
}

// Export implements [device.Device].
func (d *Device) Export(b device.Buffer) (device.Handle, error) {
	if d.closed.Load() {
		return nil, device.ErrClosed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	r, err := d.memory.Usable(b)
	if err != nil {
		return nil, err
	}
	if b.Len == 0 || r.Origin == regions.AllocPinned {
		return nil, rules.ErrNotExportable
	}
	h := memoryHandle{Process: rules.Process(), Offset: uint64(b.Ptr - r.Ptr), Granular: r.Origin == regions.Reserve}
	if h.Granular {
		chunks := regions.Extent(r.Chunks(b))
		h.Offset, h.Mapped = uint64(b.Ptr-chunks.Ptr), uint64(chunks.Len)
	} else {
		if r.Data.ipc == nil {
			ipc := new(ipcHandle)
			if err := d.call(cuIpcGetMemHandle, uintptr(unsafe.Pointer(ipc)), uintptr(r.Ptr)); err != nil {
				return nil, err
			}
			r.Data.ipc = ipc
		}
		h.IPC = *r.Data.ipc
	}
	l, err := d.lend(h.Granular)
	if err != nil {
		return nil, err
	}
	h.Loan = loan{l.name, l.secret, uint64(b.Ptr), uint64(b.Len), r.Identity(b)}
	return rules.Encode(h)
}

// Import implements [device.Device].
func (d *Device) Import(handle device.Handle) (device.Buffer, error) {
	h, err := rules.Decode[memoryHandle](handle)
	if err != nil {
		return device.Buffer{}, err
	}
	i := imported{Buffer: h.Loan.buffer()}
	switch {
	case h.Process == rules.Process():
		i.close, err = func() error { return nil }, d.checkNeighbour(h.Loan)
	case h.Granular:
		var base device.Ptr
		base, i.close, err = d.borrow(h)
		i.Ptr = base + device.Ptr(h.Offset)
	default:
		var base uint64
		err = d.Do(func() error {
			return d.note(cuIpcOpenMemHandle.check(result(openMemoryHandle(&base, h.IPC, ipcLazyPeerAccess))))
		})
		i.Ptr, i.close = device.Ptr(base+h.Offset), func() error { return d.release(cuIpcCloseMemHandle, uintptr(base)) }
	}
	if err != nil {
		return device.Buffer{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.imports = append(d.imports, i)
	return i.Buffer, nil
}

// checkNeighbour checks that memory of this process can be used as it is.
func (d *Device) checkNeighbour(l loan) error {
	found, ok := exporters.Load(l.Lender)
	if !ok {
		return rules.ErrStale
	}
	exporter := found.(*Device)
	if exporter.context != d.context {
		return fmt.Errorf("%w: the memory is on %s, not on %s", device.ErrUnsupported, exporter.info.UUID, d.info.UUID)
	}
	if d.closed.Load() {
		return device.ErrClosed
	}
	_, err := exporter.lent(l)
	return err
}

// lent returns the region of exported memory that is still the same memory.
func (d *Device) lent(l loan) (*region, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, err := d.memory.Usable(l.buffer())
	if err != nil || r.Identity(l.buffer()) != l.Identity {
		return nil, rules.ErrStale
	}
	return r, nil
}

// Unimport implements [device.Device].
func (d *Device) Unimport(b device.Buffer) error {
	if d.closed.Load() {
		return device.ErrClosed
	}
	d.mu.Lock()
	at := slices.IndexFunc(d.imports, func(i imported) bool { return i.Buffer == b })
	if at < 0 {
		d.mu.Unlock()
		return rules.Invalid("%v is not a live result of Import", b)
	}
	i := d.imports[at]
	d.imports = slices.Delete(d.imports, at, at+1)
	d.mu.Unlock()
	return i.close()
}

// ExportEvent implements [device.Device].
func (d *Device) ExportEvent(e device.Event) (device.Handle, error) {
	ev, err := openEvent(e)
	if err != nil {
		return nil, err
	}
	if ev.kind != device.Shared || ev.imported {
		return nil, rules.ErrNotShared
	}
	h := eventHandle{Process: rules.Process()}
	if err := ev.device.call(cuIpcGetEventHandle, uintptr(unsafe.Pointer(&h.IPC)), ev.handle); err != nil {
		return nil, err
	}
	ev.serial.CompareAndSwap(0, eventSerials.Add(1))
	h.Serial = ev.serial.Load()
	exportedEvents.Store(h.Serial, ev)
	return rules.Encode(h)
}

// ImportEvent implements [device.Device].
func (d *Device) ImportEvent(handle device.Handle) (device.Event, error) {
	h, err := rules.Decode[eventHandle](handle)
	if err != nil {
		return nil, err
	}
	e := &event{device: d, kind: device.Shared, imported: true}
	err = d.Do(func() error {
		if h.Process != rules.Process() {
			return d.note(cuIpcOpenEventHandle.check(result(openEventHandle(&e.handle, h.IPC))))
		}
		found, ok := exportedEvents.Load(h.Serial)
		if !ok {
			return rules.ErrStale
		}
		e.original = found.(*event)
		e.handle = e.original.handle
		return nil
	})
	if err != nil {
		return nil, err
	}
	track(d, d.events, e)
	return e, nil
}
