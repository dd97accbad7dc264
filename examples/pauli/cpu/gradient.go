package cpu

import (
	"context"
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A gradient needs each operation's input, and truncation leaves no way to compute
// that from its output. So the run keeps the input of each stage. In reverse, the
// adjoints are dealt as that stage's terms were, which brings each to the shard
// that made its term. The shard runs again, this time onto a tape.

var _ propagate.Differentiator = (*Backend)(nil)

// A route says how a stage dealt its terms.
type route struct {
	columns         []uint32
	owners, buckets int
}

// A stageCall is what one Apply ran.
type stageCall struct {
	ops    []program.Op
	limits propagate.Limits
}

// A segment is one stage or more, with the terms that entered the first.
type segment struct {
	route
	calls []stageCall
	input []pile // by bucket
	terms int64  // on all ranks
}

// A recorder holds segments. When they take too much memory it joins them in
// pairs, and Reverse runs such a segment again to get its stages' inputs.
type recorder struct {
	segments []segment
	stages   int // in a full segment
	tape     tape
	inputs   []uint64 // the rows that the shard started with
	adjoints []float64
	table    []uint32
	growth   []int64 // ignored
}

// Record implements propagate.Differentiator.
func (b *Backend) Record() { b.recorder = &recorder{stages: 1} }

// record notes a stage, if a gradient is being taken. It decides alike on all ranks.
func (b *Backend) record(how route, ops []program.Op, terms int64, input []pile) {
	r := b.recorder
	if r == nil {
		return
	}
	call := stageCall{ops, b.shard.limits}
	if last := len(r.segments) - 1; last >= 0 && len(r.segments[last].calls) < r.stages {
		r.segments[last].calls = append(r.segments[last].calls, call)
		return
	}
	s := segment{how, []stageCall{call}, make([]pile, len(input)), terms}
	for i := range input {
		b.pool.copy(&s.input[i], &input[i])
	}
	r.segments = append(r.segments, s)
	var kept int64
	for i := range r.segments {
		kept += r.segments[i].terms
	}
	// Segments longer than their number would take more memory later than they save now.
	if kept*int64(8*b.stride) > b.tuning.keptBytes*int64(b.comm.Size()) && len(r.segments) > 4*r.stages {
		b.joinSegments()
	}
}

func (b *Backend) joinSegments() {
	r := b.recorder
	var joined []segment
	for pair := range slices.Chunk(r.segments, 2) {
		if len(pair) == 2 {
			pair[0].calls = append(pair[0].calls, pair[1].calls...)
			for i := range pair[1].input {
				b.pool.release(&pair[1].input[i])
			}
		}
		joined = append(joined, pair[0])
	}
	r.segments, r.stages = joined, 2*r.stages
}

// Reverse implements propagate.Differentiator.
func (b *Backend) Reverse(ctx context.Context, weight func(program.String) float64, derivatives []float64) error {
	defer b.comm.Span("gradient").End()
	defer func() { b.recorder = nil }()
	// An adjoint is stored as a term is, and the last ones are the weights.
	var adjoints pile
	for i := range b.terms.pages() {
		for row := range slices.Chunk(b.terms.at(i), b.stride) {
			key := program.String(row[keyWord:])
			if w := weight(key); w != 0 {
				row[coeffWord] = math.Float64bits(w * storedSign(key))
				b.pool.append(&adjoints, row)
			}
		}
	}
	b.pool.release(&b.terms)
	err := b.reverseSegments(ctx, &adjoints, derivatives)
	b.pool.release(&adjoints)
	return err
}

// reverseSegments takes adjoints back through all that is recorded.
func (b *Backend) reverseSegments(ctx context.Context, adjoints *pile, derivatives []float64) error {
	for _, s := range slices.Backward(b.recorder.segments) {
		var err error
		if len(s.calls) == 1 {
			err = b.reverseStage(ctx, s, adjoints, derivatives)
		} else if err = b.recordAgain(ctx, s); err == nil {
			err = b.reverseSegments(ctx, adjoints, derivatives)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordAgain runs a segment of several stages, for a recording of its own.
func (b *Backend) recordAgain(ctx context.Context, s segment) error {
	b.recorder.segments, b.recorder.stages = nil, 1
	for i := range s.input {
		b.pool.move(&b.terms, &s.input[i])
	}
	for _, call := range s.calls {
		for ops := call.ops; len(ops) > 0; {
			n, err := b.Apply(ctx, ops, call.limits, &propagate.Tally{Growth: make([]int64, len(ops))})
			if err != nil {
				return err
			}
			ops = ops[n:]
		}
	}
	b.pool.release(&b.terms)
	return nil
}

func (b *Backend) reverseStage(ctx context.Context, s segment, adjoints *pile, derivatives []float64) error {
	b.terms, *adjoints = *adjoints, pile{}
	if _, err := b.count(ctx); err != nil {
		return err
	}
	if err := b.deal(ctx, s.columns, s.owners, s.buckets); err != nil {
		return err
	}
	r, buckets := b.recorder, b.dealer.buckets()
	b.shard.setLimits(s.calls[0].limits, true)
	b.begin(s.calls[0].ops)
	r.growth = sized(r.growth, len(s.calls[0].ops))
	var wanted pile
	for i := 0; i < len(buckets); {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		r.inputs = r.inputs[:0]
		room := b.tuning.shardTerms * b.loaded / b.peaks * b.stride
		for ; i < len(buckets) && (len(r.inputs) == 0 || len(r.inputs)+s.input[i].words() <= room); i++ {
			b.selectInputs(&s.input[i], &buckets[i], s.columns != nil)
			b.pool.release(&s.input[i])
			b.pool.move(&wanted, &buckets[i])
		}
		b.runOntoTape()
		b.placeAdjoints(&wanted)
		b.pool.release(&wanted)
		r.tape.reverse(r.adjoints, derivatives)
		for k := range len(r.inputs) / b.stride {
			r.inputs[k*b.stride+coeffWord] = math.Float64bits(r.adjoints[k] + 0) // not -0, which is no hole
		}
		b.pool.append(adjoints, r.inputs[:b.stride*pack(r.inputs, b.stride)])
	}
	return nil
}

// selectInputs adds a bucket's rows to the shard's inputs, but for those in
// cosets that hold no adjoint. If dealt is set, tags have the cosets' hashes.
func (b *Backend) selectInputs(rows, adjoints *pile, dealt bool) {
	if adjoints.words() == 0 {
		return
	}
	const filterBits = 15
	var filter [1 << filterBits / 64]uint64
	bit := func(tag uint64) uint32 { return uint32(tag>>32) * 0x9e3779b1 >> (32 - filterBits) }
	for i := range adjoints.pages() {
		for page, at := adjoints.at(i), tagWord; at < len(page); at += b.stride {
			filter[bit(page[at])/64] |= 1 << (bit(page[at]) % 64)
		}
	}
	r := b.recorder
	end := len(r.inputs)
	r.inputs = sized(r.inputs, end+rows.words()+b.stride)
	for i := range rows.pages() {
		page := rows.at(i)
		copy(r.inputs[end:], page)
		for at := 0; at < len(page) && dealt; at += b.stride {
			h := bit(page[at+tagWord])
			r.inputs[end+at+coeffWord] &= -(filter[h/64] >> (h % 64) & 1)
		}
		end += b.stride * pack(r.inputs[end:end+len(page)], b.stride)
	}
	r.inputs = r.inputs[:end]
}

// runOntoTape takes the inputs through the stage.
func (b *Backend) runOntoTape() {
	s, r := &b.shard, b.recorder
	s.clear()
	s.load(r.inputs, nil)
	b.loaded += s.len()
	r.tape.clear()
	s.tape = &r.tape
	for i := 0; s.len() > 0; i++ {
		batch := b.script.batch(i)
		if batch == nil {
			break
		}
		s.begin(batch, r.growth[batch.first:])
		for k := range batch.steps {
			s.apply(&batch.steps[k])
		}
	}
	s.tape = nil
	b.peaks += len(s.labels)
}

// placeAdjoints gives each row of the shard the adjoint that has its string, or zero.
func (b *Backend) placeAdjoints(wanted *pile) {
	s, r := &b.shard, b.recorder
	r.adjoints = sized(r.adjoints[:0], len(s.labels))
	clear(r.adjoints)
	size := 1 << tableBits(len(s.labels))
	r.table = sized(r.table[:0], size+len(s.labels))
	heads, next, mask := r.table[:size], r.table[size:], uint32(size-1)
	clear(heads)
	for i := range next {
		head := &heads[s.hashes[i]&mask]
		next[i], *head = *head, uint32(i+1)
	}
	for i := range wanted.pages() {
		for page := wanted.at(i); len(page) > 0; page = page[b.stride:] {
			for k := heads[hashOf(page[tagWord])&mask]; k != 0; k = next[k-1] {
				if s.coeffs[k-1] != 0 && slices.Equal(s.row(k - 1)[keyWord:], page[keyWord:b.stride]) {
					r.adjoints[k-1] = math.Float64frombits(page[coeffWord])
					break
				}
			}
		}
	}
}
