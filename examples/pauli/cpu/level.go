package cpu

import (
	"context"
	"math/bits"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/stage"
)

// A level is a set of terms on its way through stages. The outermost is a rank's
// share of the sum. A shard that outgrows the cache in the middle of a stage
// becomes an inner level, and goes through the rest in shorter stages of its own.
type level struct {
	terms  pile // between stages
	dealer *dealer
	script script
	inner  *level

	// Terms in this stage's shards so far, at their start and at their largest.
	loaded, peaks int
}

const (
	outgrown      = 3   // a shard is split at this many times its intended size
	cosetsPerRank = 128 // a typical term's coset may fill a shard, and must leave each rank about this many
	minSample     = 128
	maxSample     = 2048
	bucketTerms   = 1536
	manyBuckets   = 2048
)

func (b *Backend) newLevel(rank, ranks int) level {
	return level{dealer: newDealer(b.stride, &b.pool, rank, ranks), script: script{layout: &b.layout, fewProbes: b.tuning.fewProbes}}
}

// sample returns a pile's share of an even sample of a sum with total terms.
func (b *Backend) sample(p *pile, total int64) program.Terms {
	every := int(max(1, total/min(max(total/128, minSample), maxSample)))
	sample := program.Terms{Words: b.words}
	for at := 0; at < p.words(); at += every * b.stride {
		b.decode(&sample, p.at(at / b.pool.pageWords)[at%b.pool.pageWords:])
	}
	return sample
}

// plan returns the next stage of a sum, given the strings of a sample of it.
func (b *Backend) plan(ops []program.Op, keys []uint64, total int64, ranks int) stage.Stage {
	sample := program.Terms{Words: b.words, Keys: keys, Coeffs: make([]float64, len(keys)/(2*b.words))}
	crowding := min(float64(b.tuning.shardTerms)/float64(total), 1/(cosetsPerRank*float64(ranks)))
	return stage.Plan(ops, sample, crowding)
}

// bucketsFor returns the number of buckets for a rank's terms. They are smaller
// than shards, because a stage may multiply them; but dealing to very many is slow.
func (b *Backend) bucketsFor(terms int64) int {
	buckets := max(min(terms/16, 128), min(terms/bucketTerms, manyBuckets), terms/int64(b.tuning.shardTerms))
	return 1 << bits.Len64(uint64(buckets/2))
}

func (b *Backend) overflows() bool {
	return b.shard.limits.RankTerms > 0 && b.held > b.shard.limits.RankTerms || b.swollen
}

// checkSwelling notices a sum that passes the budget in the middle of a stage and
// shrinks again by its end. Shard by shard that takes no memory, but it can take
// forever. The growth so far may count terms that wait in inner levels, which are
// within the budget; hence the factor of two.
func (b *Backend) checkSwelling() {
	limit := b.shard.limits.RankTerms
	var grown int64
	for i := 0; i < len(b.script.ops) && limit > 0; i++ {
		grown += b.growth[i]
		b.swollen = b.swollen || grown/2 > limit && b.script.ops[i].EndsGate()
	}
}

// begin sets the operations of the level's next stage.
func (l *level) begin(ops []program.Op) {
	l.script.reset(ops)
	l.loaded, l.peaks = 0, 1
}

// applyBuckets takes a level's buckets through its stage and into its terms, as
// many at a time as are likely to fill a shard. It gives up if the rank
// overflows, and pauses after a shard if pause is not nil and says so.
func (b *Backend) applyBuckets(ctx context.Context, l *level, growth []int64, pause func() (bool, error)) error {
	s, ops, buckets := &b.shard, l.script.ops, l.dealer.buckets()
	for len(buckets) > 0 && !b.overflows() {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		s.clear()
		room := b.tuning.shardTerms * l.loaded / l.peaks
		for len(buckets) > 0 && (s.len() == 0 || s.len()+buckets[0].words()/b.stride <= room) {
			b.load(&buckets[0])
			buckets = buckets[1:]
		}
		l.loaded += s.len()
		done, peak := b.runShard(&l.script, max(outgrown*b.tuning.shardTerms, 2*s.len()), growth)
		l.peaks += peak
		if done == len(ops) {
			b.store(&l.terms)
		} else if err := b.split(ctx, l, ops[done:], growth[done:]); err != nil {
			return err
		}
		b.checkSwelling()
		if pause != nil {
			if stop, err := pause(); stop || err != nil {
				return err
			}
		}
	}
	return nil
}

// split takes the shard through the rest of a level's stage, as its inner level.
func (b *Backend) split(ctx context.Context, outer *level, ops []program.Op, growth []int64) error {
	if outer.inner == nil {
		outer.inner = new(b.newLevel(0, 1))
	}
	l := outer.inner
	b.store(&l.terms)
	for len(ops) > 0 && l.terms.words() > 0 && !b.overflows() {
		total := int64(l.terms.words() / b.stride)
		plan := b.plan(ops, b.sample(&l.terms, total).Keys, total, 1)
		l.dealer.aim(&l.terms, plan.Columns, 1, b.bucketsFor(total))
		l.dealer.dealLocally()
		l.begin(ops[:plan.Ops])
		if err := b.applyBuckets(ctx, l, growth, nil); err != nil {
			return err
		}
		ops, growth = ops[plan.Ops:], growth[plan.Ops:]
	}
	b.pool.move(&outer.terms, &l.terms)
	return nil
}

// load moves a pile into the shard.
func (b *Backend) load(p *pile) {
	for i := range p.pages() {
		b.shard.load(p.at(i), p.at(i+1))
	}
	b.pool.release(p)
}

// store appends the shard's terms to a pile.
func (b *Backend) store(p *pile) {
	s := &b.shard
	for next, left := 0, s.len()*b.stride; left > 0; {
		if p.used == len(p.page) {
			b.pool.turnPage(p)
		}
		n := min(left, len(p.page)-p.used)
		next = emit(s, next, p.page[p.used:][:n])
		p.used, left = p.used+n, left-n
	}
}

// runShard takes the shard through a script. It stops early after an operation that
// leaves more than limit terms. It returns the number of operations done and the most
// terms at any time.
func (b *Backend) runShard(script *script, limit int, growth []int64) (done, peak int) {
	s := &b.shard
	done, peak = len(script.ops), s.len()
	b.held -= int64(s.len())
batches:
	for i := 0; s.len() > 0; i++ {
		batch := script.batch(i)
		if batch == nil {
			break
		}
		s.begin(batch, growth[batch.first:])
		for k := range batch.steps {
			before := s.len()
			s.apply(&batch.steps[k])
			growth[batch.first+k] += int64(s.len() - before)
			peak = max(peak, s.len())
			if peak > limit {
				done = batch.first + k + 1
				break batches
			}
		}
	}
	b.held += int64(s.len())
	return done, peak
}
