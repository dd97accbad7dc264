package collective

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/derive"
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
	return c.nextMeeting().Hold(ctx, "Meet", value)
}

func (c *Comm) nextMeeting() derive.Meeting { return c.meetings.Next(c.endpoint, c.parent()) }

// Agree reports whether every rank is alive and said ok. All live ranks get the
// same answer, whatever fails meanwhile. It is a [Comm.Meet].
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	var vote []byte
	if ok {
		vote = []byte{1}
	}
	votes, err := c.nextMeeting().Hold(ctx, "Agree", vote)
	return err == nil && !slices.ContainsFunc(votes, func(v []byte) bool { return len(v) == 0 }), err
}

// Shrink returns a new Comm of the ranks that are alive, in their order. All of
// them get the same members; if one dies meanwhile the new Comm fails, and can be
// shrunk again. If the link between two live ranks has broken, the job first fails
// one of them. It is a [Comm.Meet].
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	survivors, err := c.nextMeeting().Shrink(ctx)
	if err != nil {
		return nil, err
	}
	return newComm(c.endpoint, survivors.Engine), nil
}
