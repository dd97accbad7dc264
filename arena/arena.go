package arena

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
)

const (
	mib = 1 << 20

	alignment    = 256
	smallLimit   = 64 << 10
	smallPage    = 8 * mib
	minPage      = 2 * mib
	defaultSlack = 0.03
	minSlack     = smallPage
)

// Config sets up an [Arena]. The zero value suits a rank that has its device
// to itself.
type Config struct {
	// Budget is the most that the arena takes from the device, in bytes.
	// 0 means the device's capacity. See [Share].
	Budget int
	// LargestPage bounds blocks, and whole pages. 0 means the device's capacity.
	LargestPage int
	// Slack is how far reserved bytes may exceed the peak of live bytes, as a
	// fraction of that peak, before the arena remaps or moves memory instead
	// of taking more. More slack means fewer driver calls and copies. 0 means 0.03.
	Slack float64
	// WholePages makes every page one device allocation, not a range of
	// addresses that is backed on demand. It holds much more memory idle;
	// Slack does not apply.
	WholePages bool
}

// An Arena is a pool of one device's memory. It is safe for concurrent use,
// and none of its calls is collective.
type Arena struct {
	*heap
	mode Mode
}

// heap is the state that all views of an arena share.
type heap struct {
	dev device.Device
	cfg Config

	mu           sync.Mutex
	closed       bool
	due          bool // the next reservation has pages to release or a relocation to consider
	stuck        bool // the last plan for outdated pages moved nothing
	compactAbove int  // reserved bytes up to which compaction was found not to help
	pools        [poolCount]pool
	shut         index // free spans of whole pages that serve nothing new
	spent        []*page
	total        Usage
	padded       int // total.Live with each block rounded up to the alignment
	held         int // of total.Live
	work         Work

	clock      uint64 // orders frees; see timeline
	byStream   map[device.Stream]*timeline
	lines      []*timeline
	lineLimit  int
	last       *timeline
	mover      *timeline // the arena's own stream, for calls that are given none
	event      device.Event
	restricted [Forbidden + 1]int
	hooks      []*hook

	spareSpans   *span
	spareRecords *record
}

// New returns an empty arena on dev.
func New(dev device.Device, cfg Config) (*Arena, error) {
	if cfg.Budget < 0 || cfg.LargestPage < 0 || cfg.Slack < 0 || math.IsNaN(cfg.Slack) {
		return nil, fmt.Errorf("arena: %w: sizes and slack must not be negative: %+v", ErrInvalid, cfg)
	}
	capacity := dev.Info().Capacity
	cfg.Budget = min(cmp.Or(cfg.Budget, capacity), capacity)
	cfg.LargestPage = min(cmp.Or(cfg.LargestPage, capacity), capacity) &^ (alignment - 1)
	cfg.Slack = cmp.Or(cfg.Slack, defaultSlack)

	stream, err := dev.NewStream()
	if err != nil {
		return nil, fmt.Errorf("arena: %w", err)
	}
	event, err := dev.NewEvent(device.Plain)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("arena: %w", err), stream.Close())
	}
	h := &heap{dev: dev, cfg: cfg, event: event, byStream: map[device.Stream]*timeline{}}
	h.initPools()
	h.mover = h.addTimeline(stream)
	h.last = h.mover
	return &Arena{heap: h}, nil
}

// Device returns the device whose memory the arena pools.
func (a *Arena) Device() device.Device { return a.dev }

// A Mode says where an arena puts new blocks.
type Mode uint8

// The modes. Persistent and dedicated blocks never move, and leave the page
// size as it is.
const (
	// Pooled blocks come from small or adaptive pages, by size.
	Pooled Mode = iota
	// Persistent blocks, such as weights, are packed on pages of their own.
	Persistent
	// Dedicated blocks are each one device allocation, which goes back to the
	// driver on the first reservation or cleanup after the block is freed.
	Dedicated
)

// With returns a view of the same arena that allocates in the given mode.
// Views nest: code that is handed a view may take another from it, and neither
// affects the other, or other goroutines.
func (a *Arena) With(mode Mode) *Arena { return &Arena{a.heap, mode} }

// Close waits for the work that uses the arena's memory, and returns all of it
// to the device, live blocks included. It closes every view. The memory is
// returned even if the device has failed.
func (a *Arena) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	a.closed, a.due = true, true // due keeps allocations off the fast path
	errs := []error{a.dev.Sync()}
	for i := range a.pools {
		p := &a.pools[i]
		for _, pg := range slices.Clone(p.pages) {
			errs = append(errs, a.dropPage(pg))
		}
		p.Live = 0
	}
	a.total.Live, a.padded, a.held = 0, 0, 0
	return errors.Join(append(errs, a.event.Close(), a.mover.stream.Close())...)
}

func roundUp(n, unit int) int   { return (n + unit - 1) &^ (unit - 1) }
func roundDown(n, unit int) int { return n &^ (unit - 1) }
