package host

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// An importer is a device that may access part of another's region.
type importer struct {
	device.Buffer
	device *Device
}

type memoryHandle struct {
	Process            [16]byte
	Ptr, Len, Identity uint64
}

type eventHandle struct {
	Process [16]byte
	Serial  uint64
}

// canImport checks that a handle from the given process can be opened.
func (d *Device) canImport(process [16]byte) error {
	if process != rules.Process() {
		return fmt.Errorf("%w: a host device cannot import from another process", device.ErrUnsupported)
	}
	return d.usable()
}

// Export implements [device.Device].
func (d *Device) Export(b device.Buffer) (device.Handle, error) {
	machine.Lock()
	defer machine.Unlock()
	r, err := d.own(machine.memory.Usable(b))
	if err != nil {
		return nil, err
	}
	if b.Len == 0 || r.Origin == regions.AllocPinned {
		return nil, rules.ErrNotExportable
	}
	return rules.Encode(memoryHandle{rules.Process(), uint64(b.Ptr), uint64(b.Len), r.Identity(b)})
}

// Import implements [device.Device].
func (d *Device) Import(h device.Handle) (device.Buffer, error) {
	fields, err := rules.Decode[memoryHandle](h)
	if err != nil {
		return device.Buffer{}, err
	}
	machine.Lock()
	defer machine.Unlock()
	if err := d.canImport(fields.Process); err != nil {
		return device.Buffer{}, err
	}
	b := device.Buffer{Ptr: device.Ptr(fields.Ptr), Len: int(fields.Len)}
	r, err := machine.memory.Usable(b)
	if err != nil || r.Identity(b) != fields.Identity {
		return device.Buffer{}, rules.ErrStale
	}
	r.Data.importers = append(r.Data.importers, importer{b, d})
	d.imports[b]++
	d.stats.Imports++
	return b, nil
}

// Unimport implements [device.Device].
func (d *Device) Unimport(b device.Buffer) error {
	machine.Lock()
	defer machine.Unlock()
	if d.closed {
		return device.ErrClosed
	}
	if d.imports[b] == 0 {
		return rules.Invalid("%v is not a live result of Import", b)
	}
	// Only this device's work matters: the exporter may go on using its memory.
	var own checker
	for _, s := range d.streams {
		if s.line.listed && s.line.seen < s.line.last {
			own.active = append(own.active, &s.line)
		}
	}
	if r := machine.memory.Find(b); r != nil {
		if i := slices.Index(r.Data.importers, importer{b, d}); i >= 0 {
			// Imports share addresses here, so work may be using another one.
			others := slices.Delete(slices.Clone(r.Data.importers), i, i+1)
			shadowed := slices.ContainsFunc(others, func(o importer) bool { return o.device == d && o.Overlaps(b) })
			if err := own.check(nil, "Unimport", b, release); err != nil && !shadowed && r.Data.owner != d {
				return d.report(err)
			}
			r.Data.importers = others
		}
	}
	d.imports[b]--
	if d.imports[b] == 0 {
		delete(d.imports, b)
	}
	d.stats.Imports--
	return nil
}

// ExportEvent implements [device.Device].
func (d *Device) ExportEvent(e device.Event) (device.Handle, error) {
	machine.Lock()
	defer machine.Unlock()
	ev, err := openEvent(e)
	if err != nil {
		return nil, err
	}
	if ev.kind != device.Shared || ev.imported {
		return nil, rules.ErrNotShared
	}
	if ev.serial == 0 {
		ev.serial = machine.memory.Serial()
		if machine.events == nil {
			machine.events = map[uint64]*mark{}
		}
		machine.events[ev.serial] = ev.mark
	}
	return rules.Encode(eventHandle{rules.Process(), ev.serial})
}

// ImportEvent implements [device.Device].
func (d *Device) ImportEvent(h device.Handle) (device.Event, error) {
	fields, err := rules.Decode[eventHandle](h)
	if err != nil {
		return nil, err
	}
	machine.Lock()
	defer machine.Unlock()
	if err := d.canImport(fields.Process); err != nil {
		return nil, err
	}
	m := machine.events[fields.Serial]
	if m == nil {
		return nil, rules.ErrStale
	}
	d.stats.Events++
	return &event{mark: m, device: d, imported: true}, nil
}
