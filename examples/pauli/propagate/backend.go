package propagate

import (
	"context"
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A Backend holds one rank's share of a Pauli sum and applies operations to it.
// Thresholds, budgets, checkpoints and the final value are the business of Run.
type Backend interface {
	// Add copies terms into this rank's share. It is not collective. No string
	// is added twice over all ranks, but any rank may be given any string: the
	// next Apply moves terms to wherever it needs them.
	Add(ctx context.Context, terms program.Terms) error

	// Clear empties this rank's share. It is not collective.
	Clear(ctx context.Context) error

	// Apply runs the first n >= 1 of ops on the whole sum and returns n, which
	// is the same on all ranks. It is collective. The backend stops where it
	// suits it, and often enough for progress reports and checkpoints. The
	// tally arrives zeroed, with len(ops) entries in Growth.
	Apply(ctx context.Context, ops []program.Op, limits Limits, tally *Tally) (n int, err error)

	// Export passes this rank's share to yield in pieces, which are valid until
	// yield returns. It is not collective and changes nothing.
	Export(ctx context.Context, yield func(program.Terms) error) error

	// BytesPerTerm is the memory that the backend needs for each term it holds,
	// scratch space included. It turns a memory budget into a term budget.
	BytesPerTerm() int
}

// An Expecter is a Backend that takes expectation values where its terms lie,
// which saves exporting them.
type Expecter interface {
	// Expect passes add a few numbers whose sum is the expectation value of this
	// rank's share in p's initial state. It is not collective and changes nothing.
	Expect(ctx context.Context, p *program.Program, add func(float64)) error
}

// Limits are the bounds under which Apply runs. They are the same on all ranks.
type Limits struct {
	Threshold float64 // truncation drops terms with |c| <= Threshold
	MaxWeight int     // and, unless this is 0, terms with more factors than this
	RankTerms int64   // unless 0: a rank that would hold more sets Tally.Overflow
	Rounding  float64 // the most that rounding may leave of a term; see Residue
}

// Cancellation is how far a sum must fall below its parts to count as residue.
const Cancellation = 0x1p-16

// Residue tells what rounding leaves of a cancellation from a sum that is just
// small. Where a term's own part a and a partner's part b are added, the term is
// dropped if |a+b| <= Residue(a), with or without a threshold. So is any term
// whose coefficient becomes zero. Both bounds are needed: a carries the rounding
// errors of the larger terms that it came from, so no bound relative to a alone
// is both safe and sufficient.
func (l Limits) Residue(a float64) float64 { return min(Cancellation*math.Abs(a), l.Rounding) }

// A Tally is what one Apply did on this rank. Run adds up the ranks' tallies,
// so it does not matter which rank accounts for a term.
type Tally struct {
	// Growth[i] is the number of terms that ops[i] made less those it dropped.
	Growth []int64

	// Discarded is what truncation dropped, counting new terms that were too
	// small to keep. Pruned terms do not count.
	Discarded Weight

	// Overflow says that this rank gave up because of Limits.RankTerms. It still
	// takes part in the rest of the call, but its share and the other fields may
	// then be anything: Run clears all ranks and adds an earlier sum again.
	Overflow bool
}

// Weight measures a set of terms.
type Weight struct {
	Abs     float64 `json:"abs"`     // the sum of |c|
	Squared float64 `json:"squared"` // the sum of c²
}

// Add counts one coefficient of magnitude abs.
func (w *Weight) Add(abs float64) {
	w.Abs += abs
	w.Squared += abs * abs
}
