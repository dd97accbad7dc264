// Package cpu is the propagate.Backend that keeps a Pauli sum in host memory.
//
// It runs a program in stages (see package stage). A stage deals the terms out
// to ranks and buckets in one all-to-all exchange. Then each rank takes a few
// buckets at a time through all the stage's operations, typically a whole layer
// of the circuit, without leaving its cache. A rank that finishes early takes
// buckets over from the others.
package cpu

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// Config describes a Backend. It is the same on all ranks.
type Config struct {
	Words         int   // the program's Words
	ExchangeBytes int64 // the cap on a rank's receive memory; 0 is the exchange's default
}

// A Backend is one rank's share of a sum. It is used from one goroutine.
type Backend struct {
	layout
	level
	comm    *collective.Comm
	courier *courier
	pool    pool
	shard   shard
	counts  []int64 // terms by rank, at the start of a stage or at a meeting
	held    int64   // terms on this rank during a stage, for a budget
	growth  []int64 // of the current stage, by operation
	swollen bool    // it has passed the budget; see checkSwelling
	tuning  tuning

	recorder *recorder // nil unless a gradient is being taken

	parcel   pile // buckets on their way to another rank
	requests []collective.Request
}

// tuning holds the sizes that only affect speed. Tests shrink them.
type tuning struct {
	soloTerms  int64 // a sum up to this size stays on one rank, in one shard
	shardTerms int   // what a shard should hold at its largest
	stageOps   int
	fewProbes  int   // a run of channels with no more is not worth transposing rows for
	keptBytes  int64 // what a rank may keep of earlier stages for a gradient, before it thins them out
}

// shardBytes leaves room in a second-level cache for the lists and tables of a shard.
const shardBytes = 192 << 10

// New returns an empty backend. It is collective.
func New(ctx context.Context, c *collective.Comm, cfg Config) (*Backend, error) {
	if cfg.Words < 1 {
		return nil, fmt.Errorf("cpu: Config.Words is %d; give the program's Words", cfg.Words)
	}
	c, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	b := &Backend{layout: newLayout(cfg.Words), comm: c, counts: make([]int64, c.Size())}
	b.pool, b.shard.stride = newPool(b.stride), b.stride
	b.tuning = tuning{soloTerms: 8192, shardTerms: max(1024, shardBytes/(8*b.stride)), stageOps: min(1024, max(32, 8192/cfg.Words)), keptBytes: 1 << 30}
	b.tuning.fewProbes = 2 * batchSlots
	b.level = b.newLevel(c.Rank(), c.Size())
	if b.courier, err = newCourier(ctx, c, b.dealer, cfg.ExchangeBytes); err != nil {
		c.Free()
		return nil, err
	}
	return b, nil
}

// Close releases the exchange. It is not collective.
func (b *Backend) Close() error {
	defer b.comm.Free()
	return b.courier.exchange.Close()
}

// Stats returns the statistics of this rank's exchange.
func (b *Backend) Stats() exchange.Stats { return b.courier.exchange.Stats() }

// BytesPerTerm implements propagate.Backend. An eighth is for pages that are not full.
func (b *Backend) BytesPerTerm() int { return 9 * b.stride }

// Add implements propagate.Backend.
func (b *Backend) Add(_ context.Context, terms program.Terms) error {
	if terms.Words != b.words {
		return fmt.Errorf("cpu: terms of %d words do not fit a backend made for %d", terms.Words, b.words)
	}
	row := make([]uint64, b.stride)
	for i, c := range terms.Coeffs {
		if c != 0 {
			b.encode(row, terms.Key(i), c)
			b.pool.append(&b.terms, row)
		}
	}
	return nil
}

// Clear implements propagate.Backend.
func (b *Backend) Clear(context.Context) error {
	for l := &b.level; l != nil; l = l.inner {
		b.pool.release(&l.terms)
		for i := range l.dealer.piles {
			b.pool.release(&l.dealer.piles[i])
		}
	}
	return nil
}

// Export implements propagate.Backend.
func (b *Backend) Export(ctx context.Context, yield func(program.Terms) error) error {
	const piecePages = 32
	piece := program.Terms{Words: b.words}
	for i := range b.terms.pages() {
		for row := range slices.Chunk(b.terms.at(i), b.stride) {
			b.decode(&piece, row)
		}
		if (i+1)%piecePages == 0 || i+1 == b.terms.pages() {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := yield(piece); err != nil {
				return err
			}
			piece = piece.Slice(0, 0)
		}
	}
	return nil
}

// Apply implements propagate.Backend. It runs one stage.
func (b *Backend) Apply(ctx context.Context, ops []program.Op, limits propagate.Limits, tally *propagate.Tally) (int, error) {
	ops = ops[:min(len(ops), b.tuning.stageOps)]
	total, err := b.count(ctx)
	if err != nil {
		return 0, err
	}
	b.shard.setLimits(limits, b.recorder != nil)
	b.growth, b.swollen = tally.Growth, false
	defer func() { tally.Discarded, tally.Overflow = b.shard.discarded, b.overflows() }()
	if total <= b.tuning.soloTerms {
		return b.applyAlone(ctx, ops, total, tally.Growth)
	}
	sample := b.sample(&b.terms, total)
	parts, err := collective.AllgatherSlices(ctx, b.comm, sample.Keys)
	if err != nil {
		return 0, err
	}
	plan := b.plan(ops, slices.Concat(parts...), total, b.comm.Size())
	share := total / int64(b.comm.Size())
	// Ranks deal in step, so a page fault on one would hold up all. Take them now, side by side.
	buckets := b.bucketsFor(share)
	b.pool.stock(buckets*5/8 + int(max(0, share-b.held))*b.stride/b.pool.pageWords)
	if err := b.deal(ctx, plan.Columns, b.comm.Size(), buckets); err != nil {
		return 0, err
	}
	b.record(route{plan.Columns, b.comm.Size(), buckets}, ops[:plan.Ops], total, b.dealer.buckets())
	defer b.comm.Span("shards").End()
	b.begin(ops[:plan.Ops])
	if b.comm.Size() == 1 || limits.RankTerms > 0 { // under a budget, even shares count for more than time
		return plan.Ops, b.applyBuckets(ctx, &b.level, tally.Growth, nil)
	}
	return plan.Ops, b.applyTogether(ctx, share, tally.Growth)
}

// count is collective. It sets held and counts, and returns the terms on all ranks.
func (b *Backend) count(ctx context.Context) (total int64, err error) {
	b.held = int64(b.terms.words() / b.stride)
	err = collective.Allgather(ctx, b.comm, b.counts, []int64{b.held})
	for _, n := range b.counts {
		total += n
	}
	return total, err
}

// deal is collective. It moves the sum to the buckets of the first owners ranks.
func (b *Backend) deal(ctx context.Context, columns []uint32, owners, buckets int) error {
	defer b.comm.Span("deal").End()
	b.dealer.aim(&b.terms, columns, owners, buckets)
	if b.comm.Size() == 1 {
		b.dealer.dealLocally()
	} else if err := b.courier.deal(ctx, slices.Max(b.counts)); err != nil {
		return err
	}
	b.held = b.dealer.terms()
	return nil
}

// applyAlone runs a small sum on rank 0, until it is large enough to share.
func (b *Backend) applyAlone(ctx context.Context, ops []program.Op, total int64, growth []int64) (int, error) {
	b.shard.clear()
	if b.counts[0] != total {
		if err := b.deal(ctx, nil, 1, 1); err != nil {
			return 0, err
		}
		b.pool.move(&b.terms, &b.dealer.buckets()[0])
	}
	var input pile
	if b.recorder != nil {
		b.pool.copy(&input, &b.terms)
	}
	b.load(&b.terms)
	b.script.reset(ops)
	done, _ := b.runShard(&b.script, 2*int(b.tuning.soloTerms), growth)
	b.store(&b.terms)
	n := []int{done}
	err := collective.Bcast(ctx, b.comm, n, 0)
	b.record(route{nil, 1, 1}, ops[:n[0]], total, []pile{input})
	b.pool.release(&input)
	return n[0], err
}
