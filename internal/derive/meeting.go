package derive

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
)

// Meetings numbers those of one communicator. The zero value has had none.
type Meetings struct{ count uint64 }

// Meeting is a collective over the live members of a communicator. It runs on the control plane,
// so it works on a communicator that has failed.
type Meeting struct {
	endpoint *endpoint.Endpoint
	comm     Comm
	series   *Meetings
	number   uint64
}

// Next takes the next place in the order of a communicator's meetings.
func (ms *Meetings) Next(e *endpoint.Endpoint, c Comm) Meeting {
	ms.count++
	return Meeting{e, c, ms, ms.count}
}

var errGivenUp = errors.New("the job has gone on without it")

// Hold gives every live rank each rank's value, and nil for the dead. When ctx ends, it either
// gives its place back or revokes the communicator.
func (m Meeting) Hold(ctx context.Context, name string, value []byte) ([][]byte, error) {
	return m.hold(ctx, name, value, nil)
}

// hold marks each value with the first letter of the call's name, to catch ranks that make
// different calls.
func (m Meeting) hold(ctx context.Context, name string, value []byte, unreachable []int) ([][]byte, error) {
	e, c := m.endpoint, m.comm.Engine
	defer e.ControlWait(name).End()
	values, err := m.gather(ctx, append([]byte(name[:1]), value...), unreachable)
	for rank := 0; err == nil && rank < len(values); rank++ {
		switch v, member := values[rank], c.Members()[rank]; {
		case v == nil && rank == c.Rank():
			err = &fault.RankFailedError{Rank: member, Host: e.Host(member), Cause: errGivenUp}
		case v == nil:
		case v[0] == endpoint.CloseMark:
			err = fmt.Errorf("%w: rank %d on %s called %s instead", fault.ErrMismatch, member, e.Host(member), activity.CloseName(callsite.IsForeign()))
		case v[0] != name[0]:
			err = fmt.Errorf("%w: rank %d on %s made another call of Meet, Agree or Shrink", fault.ErrMismatch, member, e.Host(member))
		default:
			values[rank] = v[1:]
		}
	}
	if err != nil {
		return nil, &fault.OpError{Op: name, Peer: -1, Err: err}
	}
	return values, nil
}

func (m Meeting) gather(ctx context.Context, value []byte, unreachable []int) ([][]byte, error) {
	c := m.comm.Engine
	if err := m.endpoint.Ended(); err != nil || len(c.Members()) == 1 {
		return [][]byte{value}, err
	}
	values, withdrawn, err := m.endpoint.Control.Meet(ctx, fmt.Sprintf("comm-%x-%d", c.ID(), m.number), c.Members(), value, unreachable)
	switch {
	case withdrawn:
		m.series.count--
	case err != nil && ctx.Err() != nil:
		c.Revoke(err)
	}
	return values, err
}

// Shrink is a Hold that returns a new communicator of the ranks that are alive, in their order. If
// one of two groups has died, that is none.
func (m Meeting) Shrink(ctx context.Context) (Comm, error) {
	c := m.comm
	var unreachable []int
	for _, rank := range c.Engine.Failed() {
		unreachable = append(unreachable, c.Engine.Members()[rank])
	}
	survivors := c.child(c.Engine.ReserveSurvivors(m.number))
	present, err := m.hold(ctx, "Shrink", nil, unreachable)
	if err != nil {
		survivors.Free()
		return Comm{}, err
	}
	var ranks []int
	for rank := range present {
		if present[rank] != nil {
			ranks = append(ranks, rank)
		}
	}
	return c.settle(survivors, ranks, c.Engine.Tolerant()), nil
}
