package propagate

import (
	"context"
	"fmt"
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A budget bounds the sum. Nobody can tell beforehand how many terms a gate will
// make, so the run keeps a copy of the sum, tries a window of gates, and goes
// back if they pass the bound. The windows and the thresholds tried depend only
// on the program, so a term budget gives the same result on any number of ranks,
// unless one rank's share is far above the mean.
type budget struct {
	terms     int64 // on all ranks, after a whole gate; 0 is no budget
	rankTerms int64 // on one rank, at any time
	copy      []program.Terms
	pieces    int // how many of copy are in use
}

// A raise is a higher threshold, from some operation on.
type raise struct {
	done      int64
	threshold float64
}

const (
	windowOps = 128
	headroom  = 1.5     // for uneven shares, and for terms in the middle of a gate
	spareRoom = 1 << 16 // the same, for sums too small to be even
	levelStep = 0.125   // thresholds rise by powers of 2^levelStep
	minLevel  = 0x1p-64 // from no less than this
)

func newBudget(r *runner) (b budget, err error) {
	b.terms = r.MaxTerms
	ranks := float64(r.comm.Size())
	if r.RankBytes > 0 {
		each := float64(r.backend.BytesPerTerm() + 16*r.program.Words + 8) // with the copy
		fit := int64(min((float64(r.RankBytes)/each-spareRoom)/headroom*ranks, 1<<60))
		if fit < 1 {
			return b, fmt.Errorf("a memory budget of %d bytes is too small: give each rank more than %.0f", r.RankBytes, (spareRoom+2)*each)
		}
		if b.terms == 0 || fit < b.terms {
			b.terms = fit
		}
	}
	if b.terms > 0 {
		b.rankTerms = int64(min(headroom*float64(b.terms)/ranks, 1<<62)) + spareRoom
	}
	return b, nil
}

func (b *budget) keep(terms program.Terms) error {
	if b.pieces == len(b.copy) {
		b.copy = append(b.copy, program.Terms{Words: terms.Words})
	}
	piece := &b.copy[b.pieces]
	piece.Keys, piece.Coeffs = append(piece.Keys[:0], terms.Keys...), append(piece.Coeffs[:0], terms.Coeffs...)
	b.pieces++
	return nil
}

// advanceWithinBudget runs one window, at about the lowest threshold that fits.
// Some threshold does, since an empty sum stays empty.
func (r *runner) advanceWithinBudget(ctx context.Context) error {
	ops := r.ahead()
	n := min(windowOps, len(ops))
	for n < len(ops) && !ops[n-1].EndsGate() {
		n++
	}
	r.budget.pieces = 0
	if err := r.backend.Export(ctx, r.budget.keep); err != nil {
		return err
	}
	start := r.position
	try := func(level int) (fits bool, err error) {
		if level > 0 {
			if err := r.goBack(ctx, start, max(start.Threshold, minLevel)*math.Exp2(levelStep*float64(level))); err != nil {
				return false, err
			}
		}
		return r.window(ctx, ops[:n])
	}
	if err := lowestLevel(try); err != nil {
		return err
	}
	if r.Threshold != start.Threshold {
		r.raises = append(r.raises, raise{r.Done, r.Threshold})
	}
	r.Done += int64(n)
	return nil
}

// lowestLevel searches upwards from 0 for the first level that fits, by doubling
// and then bisection. Its last call of try is for that level.
func lowestLevel(try func(level int) (fits bool, err error)) error {
	low, high := -1, math.MaxInt // the highest that failed, and the lowest that fitted
	for level := 0; ; {
		fits, err := try(level)
		switch {
		case err != nil:
			return err
		case fits && level == low+1:
			return nil
		case fits:
			high = level
		case level == high:
			low, high = level, math.MaxInt
		default:
			low = level
		}
		level = 2*low + 1
		if high < math.MaxInt {
			level = low + (high-low+1)/2
		}
	}
}

// goBack restores the copy and truncates it at a higher threshold.
func (r *runner) goBack(ctx context.Context, start position, threshold float64) error {
	if err := r.backend.Clear(ctx); err != nil {
		return err
	}
	for _, piece := range r.budget.copy[:r.budget.pieces] {
		if err := r.backend.Add(ctx, piece); err != nil {
			return err
		}
	}
	// This truncation cannot add terms, so it needs no bound and sets no peak.
	rankTerms := r.budget.rankTerms
	r.position, r.budget.rankTerms = start, 0
	r.Threshold = threshold
	_, _, err := r.apply(ctx, []program.Op{{Kind: program.Truncate}})
	r.Peak, r.budget.rankTerms = start.Peak, rankTerms
	return err
}

// window runs ops, and gives up as soon as they pass the budget.
func (r *runner) window(ctx context.Context, ops []program.Op) (fits bool, err error) {
	earlier := r.Peak // a checkpoint's may be from a larger budget
	for r.Peak = 0; len(ops) > 0; {
		n, overflow, err := r.apply(ctx, ops)
		if err != nil || overflow || r.Peak > r.budget.terms {
			return false, err
		}
		ops = ops[n:]
	}
	r.Peak = max(r.Peak, earlier)
	return true, nil
}
