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
	// SpillDir, if set, is a directory for state that is larger than host memory.
	// Records that are neither pinned nor within PageableBytes then go to a file
	// there, which has no name and so disappears with the process.
	SpillDir string
	// PageableBytes is the budget of ordinary host memory for records, when
	// SpillDir is set. Without SpillDir it must be 0, and there is no limit.
	PageableBytes int
	// ResidentBytes is the budget of device memory for blocks that stay there.
	// Slots are not counted.
	ResidentBytes int
	// Copiers is how many threads move a pageable record into staging. 0 means
	// one per core, up to 8.
	Copiers int
	// Trace, if set, is called when an upload or a write-back starts on the device, and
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
	pageable int // bytes of records
	resident int
	budget   int // for resident blocks: cfg.ResidentBytes, less what pressure has taken
	recovery recovery
}

// NewPool returns a pool whose rings take their device memory from a. It adds
// [Pool.Evict] to the arena's pressure hooks.
func NewPool(a *arena.Arena, cfg Config) (*Pool, error) {
	if cfg.PinnedBytes < 0 || cfg.ResidentBytes < 0 || cfg.Copiers < 0 {
		return nil, fmt.Errorf("ring: %w: %d pinned bytes, %d resident bytes and %d copiers", ErrInvalid, cfg.PinnedBytes, cfg.ResidentBytes, cfg.Copiers)
	}
	if err := checkSpill(cfg); err != nil {
		return nil, fmt.Errorf("ring: %w: %w", ErrInvalid, err)
	}
	cfg.Copiers = cmp.Or(cfg.Copiers, defaultCopiers())
	p := &Pool{arena: a.With(arena.Persistent), dev: a.Device(), cfg: cfg, budget: cfg.ResidentBytes}
	p.unhook = a.OnPressureUpTo(p.evictable, p.Evict)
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
