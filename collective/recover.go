package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/endpoint"
)

// Failed lists the ranks that this rank knows to be dead.
func (c *Comm) Failed() []int { return c.core.Failed() }

// Meet gives every live rank each rank's value, and nil for the dead; all get the
// same answer. It is collective over the live ranks, and works on a Comm that has
// failed, because it runs on the control plane: it is slow, and for small values.
// Ranks make their calls of Meet, Agree and Shrink in the same order. It is an error
// if another rank calls Close instead.
//
// If ctx ends first, the call has had no effect and can be repeated. Only when the
// control plane is too slow to confirm that does the call count, and revoke the Comm.
func (c *Comm) Meet(ctx context.Context, value []byte) ([][]byte, error) {
	return c.meet(ctx, "Meet", c.nextMeeting(), value, nil)
}

// meet marks each value with the first letter of the call's name, to catch ranks
// that make different calls.
func (c *Comm) meet(ctx context.Context, name string, meeting uint64, value []byte, unreachable []int) ([][]byte, error) {
	defer c.endpoint.ControlWait(name).End()
	values, err := c.gatherOnce(ctx, meeting, append([]byte(name[:1]), value...), unreachable)
	for rank := 0; err == nil && rank < len(values); rank++ {
		switch v := values[rank]; {
		case v == nil && rank == c.at.Rank:
			err = &RankFailedError{Rank: c.WorldRank(rank), Host: c.Host(rank), Cause: errGivenUp}
		case v == nil:
		case v[0] == endpoint.CloseMark:
			err = fmt.Errorf("%w: rank %d on %s called Close instead", ErrMismatch, c.WorldRank(rank), c.Host(rank))
		case v[0] != name[0]:
			err = fmt.Errorf("%w: rank %d on %s made another call of Meet, Agree or Shrink", ErrMismatch, c.WorldRank(rank), c.Host(rank))
		default:
			values[rank] = v[1:]
		}
	}
	if err != nil {
		return nil, &OpError{Op: name, Peer: -1, Err: err}
	}
	return values, nil
}

// nextMeeting numbers a meeting. One that was withdrawn does not count.
func (c *Comm) nextMeeting() uint64 {
	c.meetings++
	return c.meetings
}

// gatherOnce runs a meeting. When ctx ends, it either keeps the
// meeting's number for the next call, or revokes the Comm.
func (c *Comm) gatherOnce(ctx context.Context, meeting uint64, value []byte, unreachable []int) ([][]byte, error) {
	if err := c.endpoint.Ended(); err != nil || c.at.Size == 1 {
		return [][]byte{value}, err
	}
	values, withdrawn, err := c.endpoint.Control.Meet(ctx, fmt.Sprintf("comm-%x-%d", c.core.ID(), meeting), c.core.Members(), value, unreachable)
	switch {
	case withdrawn:
		c.meetings--
	case err != nil && ctx.Err() != nil:
		c.Revoke(err)
	}
	return values, err
}

var errGivenUp = errors.New("the job has gone on without it")

// Agree reports whether every rank is alive and said ok. All live ranks get the
// same answer, whatever fails meanwhile. It is a [Comm.Meet].
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	var vote []byte
	if ok {
		vote = []byte{1}
	}
	votes, err := c.meet(ctx, "Agree", c.nextMeeting(), vote, nil)
	return err == nil && !slices.ContainsFunc(votes, func(v []byte) bool { return len(v) == 0 }), err
}

// Shrink returns a new Comm of the ranks that are alive, in their order. All of
// them get the same members; if one dies meanwhile the new Comm fails, and can be
// shrunk again. If the link between two live ranks has broken, the job first fails
// one of them. It is a [Comm.Meet].
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	var unreachable []int
	for _, rank := range c.Failed() {
		unreachable = append(unreachable, c.WorldRank(rank))
	}
	meeting := c.nextMeeting()
	survivors := c.core.ReserveSurvivors(meeting)
	present, err := c.meet(ctx, "Shrink", meeting, nil, unreachable)
	if err != nil {
		survivors.Free()
		return nil, err
	}
	var ranks []int
	for rank := range present {
		if present[rank] != nil {
			ranks = append(ranks, rank)
		}
	}
	survivors.Define(c.core, ranks, c.core.Tolerant())
	return newComm(c.endpoint, survivors), nil
}
