package kv

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

const (
	minAreaBytes = hostSlots * slotAlign

	// An engine whose peers come and go has at least so many areas, and on a
	// device exactly so many. A peer that freezes while it moves bytes holds one.
	sharedAreas = 8
)

// Staging is a rank's budget for packed bytes, cut into equal areas. A link needs
// one area while it moves bytes.
//
// If the links are known in Open and few, each keeps an area. Otherwise a link
// borrows one at a time: the sender first, and the receiver when it hears that
// bytes are coming. Senders never hold all the areas, and a receiver that has one
// waits only for a sender that has one too, so engines that both send and receive
// cannot wait for each other in a cycle.
type staging struct {
	stagingInfo
	device device.Device // nil for host memory
	memory device.Buffer // all areas, on the device
	fixed  bool          // there is an area for each link

	all, senders *semaphore.Weighted // areas that anyone may take; that senders may
	keepers      *semaphore.Weighted // areas that links may keep
	waiting      atomic.Int64
	waits        atomic.Int64
	stillMapped  atomic.Bool // a peer that did not answer may still map memory

	mu    sync.Mutex
	areas []*area
	free  []*area // a stack, so that a light load touches few areas
}

// A stagingInfo is what the other end of a link needs to know of a rank's staging.
type stagingInfo struct {
	OnDevice  bool `msgpack:"on_device"`
	AreaBytes int  `msgpack:"area_bytes"`
}

// An area is one share of the staging.
type area struct {
	// Host is made when it is first needed. With a device it is pinned memory for
	// links to host memory, and is in addition to the budget.
	host   []byte
	device device.Buffer
	packer *pack.Device
}

// open divides the budget for a rank that has some links now. It allocates device
// memory at once, so that a request never finds the device full.
func (s *staging) open(cfg *Config, links int) error {
	s.device, s.OnDevice = cfg.Device, cfg.Device != nil
	slots, slotBytes := hostSlots, hostSlotBytes
	if s.OnDevice {
		slots, slotBytes = deviceSlots, deviceSlotBytes
	}
	count := sharedAreas
	if !s.OnDevice {
		count = min(max(count, cfg.StagingBytes/(slots*slotBytes)), 1<<16)
	}
	s.fixed = cfg.Name == "" || cfg.Network.NATS == "" && links <= count
	if s.fixed {
		count = links
	}
	if count == 0 {
		return nil
	}
	if cfg.StagingBytes < count*minAreaBytes {
		return argumentf("StagingBytes is %d, and this rank needs at least %d", cfg.StagingBytes, count*minAreaBytes)
	}
	cache := slotAlign
	for _, size := range cfg.Contract.Buffers {
		cache += size
	}
	s.AreaBytes = max(min(cfg.StagingBytes/count, slots*min(slotBytes, cache)), minAreaBytes)
	s.AreaBytes -= s.AreaBytes % slotAlign

	senders, keepers := count-1, count/2
	if s.fixed {
		senders, keepers = count, count
	}
	s.all, s.senders, s.keepers = semaphore.NewWeighted(int64(count)), semaphore.NewWeighted(int64(senders)), semaphore.NewWeighted(int64(keepers))
	for range count {
		s.areas = append(s.areas, &area{})
	}
	s.free = append(s.free, s.areas...)
	if s.OnDevice {
		return s.allocate(cfg.Buffers)
	}
	return nil
}

func (s *staging) allocate(cache []device.Buffer) (err error) {
	s.memory, err = s.device.Alloc(len(s.areas) * s.AreaBytes)
	for i := 0; i < len(s.areas) && err == nil; i++ {
		s.areas[i].device = s.memory.Slice(i*s.AreaBytes, s.AreaBytes)
		s.areas[i].packer, err = pack.NewDevice(s.device, cache)
	}
	return err
}

// borrow waits for an area, until ctx ends.
func (s *staging) borrow(ctx context.Context, d direction) (*area, error) {
	if a := s.tryBorrow(d); a != nil {
		return a, nil
	}
	s.waits.Add(1)
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	if d == sending && s.senders.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	if s.all.Acquire(ctx, 1) != nil {
		s.releaseSender(d)
		return nil, context.Cause(ctx)
	}
	return s.pop(), nil
}

func (s *staging) tryBorrow(d direction) *area {
	if d == sending && !s.senders.TryAcquire(1) {
		return nil
	}
	if !s.all.TryAcquire(1) {
		s.releaseSender(d)
		return nil
	}
	return s.pop()
}

func (s *staging) releaseSender(d direction) {
	if d == sending {
		s.senders.Release(1)
	}
}

func (s *staging) pop() *area {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return a
}

func (s *staging) giveBack(a *area, d direction) {
	s.mu.Lock()
	s.free = append(s.free, a)
	s.mu.Unlock()
	s.all.Release(1)
	s.releaseSender(d)
}

// keep returns an area for the life of a link, or nil if none can be spared.
func (s *staging) keep(d direction) *area {
	if !s.keepers.TryAcquire(1) {
		return nil
	}
	a := s.tryBorrow(d)
	if a == nil {
		s.keepers.Release(1)
	}
	return a
}

func (s *staging) giveBackKept(a *area, d direction) {
	s.giveBack(a, d)
	s.keepers.Release(1)
}

// provideHost gives an area its host memory.
func (s *staging) provideHost(a *area) (err error) {
	switch size := min(s.AreaBytes, hostSlots*hostSlotBytes); {
	case a.host != nil:
	case s.OnDevice:
		a.host, err = s.device.AllocPinned(size)
	default:
		a.host = make([]byte, size)
	}
	return err
}

func (s *staging) usage() (bytes int, waits int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (len(s.areas) - len(s.free)) * s.AreaBytes, s.waits.Load()
}

// close frees the memory, after all links have ended.
func (s *staging) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, a := range s.areas {
		if a.packer != nil {
			errs = append(errs, a.packer.Close())
		}
		if a.host != nil && s.OnDevice {
			errs = append(errs, s.device.FreePinned(a.host))
		}
	}
	if s.memory.Len > 0 && !s.stillMapped.Load() {
		errs = append(errs, s.device.Free(s.memory))
	}
	s.areas, s.free, s.memory = nil, nil, device.Buffer{}
	return errors.Join(errs...)
}
