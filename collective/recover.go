package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
)

// Failed lists the ranks that this rank knows to be dead.
func (c *Comm) Failed() []int { return c.group.Failed() }

// Meet gives every live rank each rank's value, and nil for the dead; all get the
// same answer. It is collective over the live ranks, and works on a Comm that has
// failed, because it runs on the control plane: it is slow, and for small values.
// Ranks make their calls of Meet, Agree and Shrink in the same order.
func (c *Comm) Meet(ctx context.Context, value []byte) ([][]byte, error) {
	values, _, err := c.meet(ctx, "Meet", value)
	return values, err
}

func (c *Comm) meet(ctx context.Context, name string, value []byte) (values [][]byte, meeting uint64, err error) {
	defer c.Span(name).End()
	meeting, err = c.group.NextMeeting()
	values = [][]byte{append([]byte(name[:1]), value...)}
	if err == nil && c.size > 1 {
		values, err = c.endpoint.control.Gather(ctx, fmt.Sprintf("comm-%x-%d", c.group.ID(), meeting), c.group.Members(), values[0])
	}
	for rank := 0; err == nil && rank < len(values); rank++ {
		switch v := values[rank]; {
		case v == nil && rank == c.rank:
			err = &RankFailedError{Rank: c.WorldRank(rank), Host: c.Host(rank), Cause: errGivenUp}
		case v == nil:
		case v[0] != name[0]:
			err = fmt.Errorf("%w: rank %d on %s made another call of Meet, Agree or Shrink", engine.ErrMismatch, c.WorldRank(rank), c.Host(rank))
		default:
			values[rank] = v[1:]
		}
	}
	if err != nil {
		return nil, 0, &OpError{Op: name, Peer: -1, Err: err}
	}
	return values, meeting, nil
}

var errGivenUp = errors.New("the job has gone on without it")

// Agree reports whether every rank is alive and said ok. All live ranks get the
// same answer, whatever fails meanwhile. It is a [Comm.Meet].
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	var vote []byte
	if ok {
		vote = []byte{1}
	}
	votes, _, err := c.meet(ctx, "Agree", vote)
	return err == nil && !slices.ContainsFunc(votes, func(v []byte) bool { return len(v) == 0 }), err
}

// Shrink returns a new Comm of the ranks that are alive, in their order. All of
// them get the same members; if one dies meanwhile the new Comm fails, and can be
// shrunk again. It is a [Comm.Meet].
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	present, meeting, err := c.meet(ctx, "Shrink", nil)
	if err != nil {
		return nil, err
	}
	var ranks []int
	for rank := range present {
		if present[rank] != nil {
			ranks = append(ranks, rank)
		}
	}
	return c.endpoint.comm(c.group.Survive(meeting, ranks)), nil
}
