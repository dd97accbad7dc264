package engine

import (
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/match"
)

var (
	errFreed      = fmt.Errorf("%w: the communicator was freed", fault.ErrClosed)
	errLeft       = fmt.Errorf("%w: this rank has left the job", fault.ErrClosed)
	errPeerLeft   = fmt.Errorf("%w: that rank has left the job", fault.ErrClosed)
	errPeerFreed  = fmt.Errorf("%w: that rank has freed the communicator", fault.ErrClosed)
	errAllLeft    = fmt.Errorf("%w: every other rank has left the job or freed the communicator", fault.ErrClosed)
	errUnfinished = fmt.Errorf("%w with a request unfinished", fault.ErrClosed)
	errConcurrent = fault.Argumentf("another goroutine is in a collective on this communicator; give each a Dup")
	errSpent      = fault.Argumentf("the request was finished before")
)

// explain names the call of an op that failed. If its peer has gone, a wrong tag is a
// likely reason.
func (o *op) explain() error {
	c, k, err := o.comm, o.entry.Envelope, o.err
	if o.kind == refusedOp {
		return err
	}
	if k.Tag != AnyTag && peerGone(err) {
		err = fmt.Errorf("%w, and nothing matched tag %d", err, k.Tag)
		if m := c.unexpected.Find(match.Envelope{Source: k.Source, Tag: AnyTag}); m != nil && o.kind != sendOp {
			err = fmt.Errorf("%w; its message with tag %d is unreceived", err, m.Envelope().Tag)
		}
	}
	return c.opError(o.name(), k.Source, err)
}

func peerGone(err error) bool {
	return errors.Is(err, errPeerLeft) || errors.Is(err, errPeerFreed) || errors.Is(err, errAllLeft)
}

// misused reports whether an op failed through the program's own mistake, and no other
// call has returned that error.
func (o *op) misused() bool {
	mistake := errors.Is(o.err, fault.ErrArgument) || errors.Is(o.err, fault.ErrTruncated) || errors.Is(o.err, fault.ErrMismatch)
	return mistake && (!o.comm.reported || !errors.Is(o.err, o.comm.err))
}
