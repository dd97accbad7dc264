package engine

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
)

// unreceived reports this rank's messages that nobody received. Their receiver finds them
// as it closes, and tells the sender, which knows the line. Both are still in Close then,
// because no rank leaves it before all have entered it and had their pings answered.
type unreceived struct {
	sends callsite.Sends
	first error
	count int
	// warn, if set, takes the error, which is then none of Close.
	warn func(error)
}

// returnToSender tells the sender of an unexpected message that it will not be received.
// The envelope's source becomes the receiver's rank, by which the sender knows it.
func returnToSender(c *Comm, m *message) {
	head := m.Body.head
	head.Source = c.rank
	m.Body.from.Send(head.Frame(frame.KindUnreceived))
}

// returned takes that notice.
func (u *unreceived) returned(c *Comm, p *peer, m frame.Message) {
	if c.failed() {
		return
	}
	u.count++
	if u.first == nil {
		cfg := &c.engine.cfg
		line := u.sends.Line(callsite.Destination{Comm: m.Comm, Rank: m.Source, Tag: m.Tag})
		u.first = fmt.Errorf("%w: rank %d on %s sent it with tag %d%s, and rank %d on %s closed without receiving it",
			fault.ErrUnreceived, cfg.Rank, cfg.Hosts[cfg.Rank], m.Tag, callsite.At(line), p.Rank, cfg.Hosts[p.Rank])
	}
}

func (u *unreceived) err() error {
	if u.first == nil {
		return nil
	}
	more := ""
	if u.count > 1 {
		more = fmt.Sprintf(" (and %d more)", u.count-1)
	}
	if u.warn != nil {
		u.warn(fmt.Errorf("%w%s", u.first, more))
		return nil
	}
	return fmt.Errorf("%w%s; a receiver discards messages on purpose with Free", u.first, more)
}
