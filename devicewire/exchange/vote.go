package exchange

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/digest"
	"github.com/rankwire/rankwire/internal/portable"
)

// With these chunk counts, which are above any real one, a rank asks all ranks for
// more work before rows move.
const (
	needsSplit     = math.MaxInt32 - 1 // a position receives more than the cap
	needsPlanCheck = math.MaxInt32     // the routes are no longer those of a steady plan
)

// vote returns the largest chunk count if no rank has a failure.
func (x *Exchange[B]) vote(ctx context.Context, failure error, count int) (int, error) {
	x.ballot = [2]uint64{0, uint64(count)}
	if failure != nil {
		x.ballot[0] = 1
	}
	if err := collective.Allreduce(ctx, x.comm, x.ballot[:], x.ballot[:], collective.Max); err != nil {
		return 0, x.fail(ctx, err)
	}
	if x.ballot[0] != 0 {
		return 0, x.explain(ctx, failure, nil)
	}
	return int(x.ballot[1]), nil
}

// comparePlans makes sure that every send has its receive, for otherwise some
// rank would wait for a skeleton for ever. Each route adds its fingerprint at
// one end and subtracts it at the other. If they fit, the routes become the plan.
func (x *Exchange[B]) comparePlans(ctx context.Context, step *Step[B], valid, same bool, failure error) error {
	// The first word counts the invalid steps, and above them the changed ones.
	const changed = 1 << 32
	x.ballot = [2]uint64{}
	if !same {
		x.ballot[0] = changed
	}
	if !valid {
		x.ballot[0]++
	}
	for _, r := range step.Sends {
		x.ballot[1] += x.edge(step, r, true).fingerprint()
	}
	for _, r := range step.Recvs {
		x.ballot[1] -= x.edge(step, r, false).fingerprint()
	}
	if err := collective.Allreduce(ctx, x.comm, x.ballot[:], x.ballot[:], collective.Sum); err != nil {
		return x.fail(ctx, err)
	}
	x.plan.repeats++
	if x.ballot != [2]uint64{} {
		x.plan.repeats = 0
	}
	if x.ballot[0]%changed != 0 || x.ballot[1] != 0 {
		return x.explain(ctx, failure, step)
	}
	if !same {
		x.plan.set(step.Sends, step.Recvs, step.buckets())
	}
	return nil
}

// An edge is a planned block as both of its ends should see it.
type edge struct {
	From    int64  `msgpack:"from"`
	To      int64  `msgpack:"to"`
	Label   uint64 `msgpack:"label"`
	Buckets int64  `msgpack:"buckets"`
}

func (x *Exchange[B]) edge(step *Step[B], r Route, send bool) edge {
	e := edge{int64(r.Peer), int64(x.comm.Rank()), r.Label, int64(step.buckets())}
	if send {
		e.From, e.To = e.To, e.From
	}
	return e
}

func (e edge) fingerprint() uint64 {
	return digest.Mix(0, uint64(e.From), uint64(e.To), e.Label, uint64(e.Buckets))
}

// A statement is what a rank tells the others once a vote is lost.
type statement struct {
	Failure *portable.Error `msgpack:"failure"`
	Late    bool            `msgpack:"late"` // the failure came after a yes
	Sends   []edge          `msgpack:"sends"`
	Recvs   []edge          `msgpack:"recvs"`
}

// explain gathers the reasons for a lost vote. Disputed is the step, if plans
// did not fit together.
func (x *Exchange[B]) explain(ctx context.Context, failure error, disputed *Step[B]) error {
	own := statement{Failure: portable.Encode(failure), Late: x.unreported != nil}
	if disputed != nil {
		for _, r := range disputed.Sends {
			own.Sends = append(own.Sends, x.edge(disputed, r, true))
		}
		for _, r := range disputed.Recvs {
			own.Recvs = append(own.Recvs, x.edge(disputed, r, false))
		}
	}
	all, err := collective.AllgatherValue(ctx, x.comm, own)
	if err != nil {
		return x.fail(ctx, err)
	}
	x.unreported = nil

	var failures []Failure
	late := false
	for rank, s := range all {
		if s.Failure == nil {
			continue
		}
		f := Failure{Rank: rank, Host: x.comm.Host(rank), Reason: s.Failure.Text, Err: failure}
		if rank != x.comm.Rank() {
			f.Err = s.Failure
		}
		failures, late = append(failures, f), late || s.Late
	}
	if late {
		return &ConsumeError{failures}
	}
	if len(failures) == 0 {
		failures = x.unmatched(all)
	}
	x.stats.Vetoes++
	veto := &VetoError{failures}
	// A smaller retry may need the memory that this attempt holds.
	if err := x.trim(); err != nil {
		return errors.Join(veto, err)
	}
	return veto
}

// unmatched names, for each rank, a planned block that its peer does not plan.
func (x *Exchange[B]) unmatched(all []statement) []Failure {
	surplus := map[edge]int{}
	for _, s := range all {
		for _, e := range s.Sends {
			surplus[e]++
		}
		for _, e := range s.Recvs {
			surplus[e]--
		}
	}
	var failures []Failure
	for rank, s := range all {
		var err error
		if i := slices.IndexFunc(s.Sends, func(e edge) bool { return surplus[e] > 0 }); i >= 0 {
			e := s.Sends[i]
			err = fmt.Errorf("%w: rank %d does not expect its block with label %d and %d buckets", ErrPlan, e.To, e.Label, e.Buckets)
		} else if i := slices.IndexFunc(s.Recvs, func(e edge) bool { return surplus[e] < 0 }); i >= 0 {
			e := s.Recvs[i]
			err = fmt.Errorf("%w: rank %d does not send it a block with label %d and %d buckets", ErrPlan, e.From, e.Label, e.Buckets)
		}
		if err != nil {
			failures = append(failures, Failure{rank, x.comm.Host(rank), err.Error(), err})
		}
	}
	return failures
}
