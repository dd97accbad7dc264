package ring

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

type counters struct {
	stores, fetches, misses, evictions, uploaded, writtenBack, stalled atomic.Int64
}

// shape is what the latest plan chose.
type shape struct {
	recordBytes               int
	pinned, pageable, spilled int
	staged                    bool
}

// A Report says what a ring has chosen, and counts what it has done.
type Report struct {
	Name          string
	Blocks, Slots int
	RecordBytes   int // 0 while the ring has no memory

	// Each block's record is one of these.
	PinnedRecords      int // copied directly
	StagedRecords      int // pageable, and moved ahead by the copiers
	SynchronousRecords int // pageable with no staging, and copied within Fetch
	FileRecords        int // in the file, and moved as pageable ones are

	Resident []int // the blocks that stay on the device, in order

	Stores, Fetches  int64
	Misses           int64         // fetches of a block that had not been copied ahead
	Evictions        int64         // of resident blocks
	BytesUploaded    int64         // into slots
	BytesWrittenBack int64         // to records, beside the computation
	Stalled          time.Duration // that calls waited for the copiers
}

// A PoolReport says how a pool's budgets are used.
type PoolReport struct {
	PinnedBudget int
	PinnedBytes  int   // staging included; less than was possible if PinError is set
	StagingBytes int   // 0 means that pageable records are copied synchronously
	PinError     error // why pinning last failed, or nil
	Copiers      int

	PageableBytes int // planned for records

	ResidentBudget int // less what was evicted under pressure and has not come back
	ResidentBytes  int

	Rings []Report // by name
}

// Report describes the ring. It does not wait for calls that are under way.
func (r *Ring) Report() Report {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.report()
}

func (r *Ring) report() Report {
	c := &r.counters
	rep := Report{
		Name: r.options.Name, Blocks: r.schedule.blocks, Slots: r.schedule.slots,
		RecordBytes: r.shape.recordBytes, PinnedRecords: r.shape.pinned, SynchronousRecords: r.shape.pageable, FileRecords: r.shape.spilled,
		Resident: slices.Sorted(maps.Keys(r.residents)),
		Stores:   c.stores.Load(), Fetches: c.fetches.Load(), Misses: c.misses.Load(), Evictions: c.evictions.Load(),
		BytesUploaded: c.uploaded.Load(), BytesWrittenBack: c.writtenBack.Load(), Stalled: time.Duration(c.stalled.Load()),
	}
	if r.shape.staged {
		rep.StagedRecords, rep.SynchronousRecords = r.shape.pageable, 0
	}
	return rep
}

// Report describes the pool and its rings.
func (p *Pool) Report() PoolReport {
	p.mu.Lock()
	defer p.mu.Unlock()
	rep := PoolReport{
		PinnedBudget: p.cfg.PinnedBytes, PinnedBytes: p.pinned, PinError: p.pinErr, Copiers: p.cfg.Copiers,
		PageableBytes: p.pageable, ResidentBudget: p.budget, ResidentBytes: p.resident,
	}
	if p.staging != nil {
		rep.StagingBytes = p.staging.size * len(p.staging.pinned)
	}
	for _, r := range p.rings {
		rep.Rings = append(rep.Rings, r.report())
	}
	slices.SortFunc(rep.Rings, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	return rep
}
