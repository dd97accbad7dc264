package ring

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// Config sets up a [Pool].
type Config struct {
	// PinnedBytes is the budget of page-locked host memory. Staging buffers come
	// first, then records. With 0, copies are synchronous.
	PinnedBytes int
	// ResidentBytes is the budget of device memory for blocks that stay there.
	// Slots are not counted.
	ResidentBytes int
	// Copiers is how many threads move a pageable record into staging. 0 means
	// one per core, up to 8.
	Copiers int
	// Trace, if set, is called when a copy into a slot starts on the device, and
	// the function that it returns when the copy ends. It is called from
	// goroutines of the ring, possibly several at once. For a job's timeline:
	//
	//	Trace: func(c ring.Copy) func() { return comm.Span(c.String()).End }
	Trace func(Copy) (end func())
}

// A Pool is what the rings of one rank share.
type Pool struct {
	arena  *arena.Arena
	dev    device.Device
	cfg    Config
	unhook func()

	// mu is never held while allocating from the arena, whose hook takes it, nor
	// while waiting for copies. A schedule's lock comes before it.
	mu        sync.Mutex
	closed    bool
	schedules []*Schedule
	rings     []*Ring // by rising priority
	attached  int
	recording int // graphs

	pinned   int
	pinErr   error
	staging  *staging
	stagers  int // rings that have memory
	budget   int // for resident blocks
	resident int
}

// NewPool returns a pool whose rings take their device memory from a. It adds
// [Pool.Evict] to the arena's pressure hooks.
func NewPool(a *arena.Arena, cfg Config) (*Pool, error) {
	if cfg.PinnedBytes < 0 || cfg.ResidentBytes < 0 || cfg.Copiers < 0 {
		return nil, fmt.Errorf("ring: %w: %d pinned bytes, %d resident bytes and %d copiers", ErrInvalid, cfg.PinnedBytes, cfg.ResidentBytes, cfg.Copiers)
	}
	cfg.Copiers = cmp.Or(cfg.Copiers, defaultCopiers())
	p := &Pool{arena: a.With(arena.Persistent), dev: a.Device(), cfg: cfg, budget: cfg.ResidentBytes}
	p.unhook = a.OnPressure(p.Evict)
	return p, nil
}

func defaultCopiers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Close closes the pool's schedules. It leaves the arena open.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	schedules := slices.Clone(p.schedules)
	p.mu.Unlock()
	p.unhook()
	var errs []error
	for _, s := range schedules {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}
