// Package host implements [device.Device] on the CPU, for tests and for
// machines without a GPU.
//
// Each stream is a goroutine, kernels run as their Go twins, memory is limited
// and starts out poisoned, and every range is checked against what is
// allocated.
//
// A missing wait seldom gives a wrong result, so the device does not rely on
// one. It keeps a vector clock per stream, and a call that conflicts with work
// which is not ordered before it fails with a [device.HazardError], however the
// goroutines happen to run. Work is ordered by its stream, by events, and by
// the CPU having seen it finish. The first hazard also stays in Err and Close.
//
// All host devices of a process share one address space, as ranks on one GPU
// do, so they can import each other's memory and events, and hazards between
// them are found too.
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// Config describes a device. The zero value is useful.
type Config struct {
	// Capacity is the size of device memory in bytes; 0 means 16 GiB. The
	// process pays only for what is allocated.
	Capacity int
	// PinnedCapacity limits pinned memory in bytes. 0 means no limit, and a
	// negative value that pinning always fails.
	PinnedCapacity int
	// UUID is the device's identity; "" means a random one. Give two devices
	// the same to model ranks that share a GPU.
	UUID string
	// CopyBytesPerSecond slows uploads and downloads; 0 means full speed.
	CopyBytesPerSecond int
}

// Stats counts what a device holds now and what it has been asked to do.
type Stats struct {
	DeviceBytes, PinnedBytes, ReservedBytes int // held now
	Streams, Events, Graphs, Imports        int // open now

	PeakDeviceBytes int
	MemoryCalls     int // calls that allocated, reserved, backed or released
	Launches        int // kernels queued, replays included
	Syncs           int // calls that blocked for work

	UploadedBytes, DownloadedBytes, CopiedBytes int
}

// machine is what the host devices of a process share. Its lock also guards
// the state of every device, stream, event and graph, but not running work.
var machine struct {
	sync.Mutex
	memory  regions.Table[mapping]
	checker checker
	events  map[uint64]*mark // exported, by serial
}

// Device is a [device.Device] on the CPU.
type Device struct {
	config Config
	fault  atomic.Pointer[error]

	hazard  error
	closed  bool
	stats   Stats
	streams []*stream // open, or closed with work not yet seen to finish
	made    int       // streams so far, to name them
	imports map[device.Buffer]int
	kernels map[*device.Kernel]int
}

var _ device.Device = (*Device)(nil)

// New returns a device. Close it to release its memory and goroutines.
func New(config Config) *Device {
	config.Capacity = cmp.Or(config.Capacity, 16<<30)
	config.UUID = cmp.Or(config.UUID, "HOST-"+rand.Text())
	return &Device{config: config, imports: map[device.Buffer]int{}, kernels: map[*device.Kernel]int{}}
}

// Info implements [device.Device].
func (d *Device) Info() device.Info {
	return device.Info{Kind: device.Host, Name: "host", UUID: d.config.UUID, Capacity: d.config.Capacity, Multiprocessors: 1}
}

// Stats returns the device's counters.
func (d *Device) Stats() Stats {
	machine.Lock()
	defer machine.Unlock()
	return d.stats
}

// Load implements [device.Device].
func (d *Device) Load(k *device.Kernel) error {
	machine.Lock()
	defer machine.Unlock()
	_, err := d.load(k)
	return err
}

// load returns the number of parameters in the kernel's PTX, or -1 without any.
func (d *Device) load(k *device.Kernel) (int, error) {
	if k.Twin == nil {
		return 0, rules.Invalid("kernel %s has no Go twin to run on the host device", k.Name)
	}
	n, ok := d.kernels[k]
	if !ok {
		n = rules.Parameters(k)
		d.kernels[k] = n
	}
	return n, d.usable()
}

// Do implements [device.Device].
func (d *Device) Do(f func() error) error {
	machine.Lock()
	err := d.usable()
	machine.Unlock()
	if err != nil {
		return err
	}
	return onThread(f)
}

// Sync implements [device.Device].
func (d *Device) Sync() error {
	machine.Lock()
	defer machine.Unlock()
	if d.closed {
		return device.ErrClosed
	}
	for _, s := range d.streams {
		if s.capture != nil {
			return rules.ErrSyncCapture
		}
	}
	d.stats.Syncs++
	d.drain()
	return d.faulted()
}

// drain waits for all streams. It releases the lock meanwhile.
func (d *Device) drain() {
	for _, s := range slices.Clone(d.streams) {
		_ = s.finish(context.Background()) // the caller reports a fault
	}
}

// Err implements [device.Device].
func (d *Device) Err() error {
	machine.Lock()
	defer machine.Unlock()
	return cmp.Or(d.hazard, d.faulted())
}

// Close implements [device.Device].
func (d *Device) Close() error {
	machine.Lock()
	defer machine.Unlock()
	var errs []error
	if !d.closed {
		d.closed = true
		d.drain()
		for _, s := range d.streams {
			s.queue.stop()
		}
		for _, r := range machine.memory.Regions() {
			if r.Data.owner == d {
				errs = append(errs, d.abandon(r))
			}
		}
		for serial, m := range machine.events {
			if m.owner == d {
				delete(machine.events, serial)
			}
		}
	}
	return cmp.Or(d.hazard, d.faulted(), errors.Join(errs...))
}

func (d *Device) faulted() error {
	if err := d.fault.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *Device) usable() error {
	if d.closed {
		return device.ErrClosed
	}
	return d.faulted()
}

// report keeps the first hazard, so that a caller who drops it still fails.
func (d *Device) report(hazard error) error {
	d.hazard = cmp.Or(d.hazard, hazard)
	return hazard
}
