package link

import (
	"errors"
	"slices"

	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/transport"
)

// Set is a rank's transports, and those of its links that have frames to send. The
// zero value is empty.
type Set struct {
	transports []transport.Transport
	backlog    []*Link
	unflushed  bool             // a transport may be holding bytes back
	header     transport.Header // of the eager frame being sent, so that none is allocated

	packing queue.Buffers // for frames of strided data
}

// Add makes the set poll a transport, unless it does already.
func (s *Set) Add(t transport.Transport) {
	if !slices.Contains(s.transports, t) {
		s.transports = append(s.transports, t)
	}
}

// Transports returns those added. The caller must not change the slice.
func (s *Set) Transports() []transport.Transport { return s.transports }

// Open makes l the link to a rank, over a transport of the set. Window is the credit
// with which both ends start.
func (s *Set) Open(l *Link, rank int, t transport.Transport, window int) {
	traits := transport.TraitsOf(t)
	*l = Link{
		Rank: rank, Transport: t, EagerLimit: min(traits.EagerLimit, transport.MaxPayload, window/4),
		set: s, buffered: traits.Buffered, credit: credit{window: window, available: window},
	}
	l.Direct, _ = t.(transport.Direct)
	l.Queue, _ = t.(transport.Queue)
}

// Unflushed reports whether a transport may be holding bytes back.
func (s *Set) Unflushed() bool { return s.unflushed }

// Backlog returns the links that have frames to send. The caller must not change it.
func (s *Set) Backlog() []*Link { return s.backlog }

// Unsent reports whether anything has yet to leave this rank.
func (s *Set) Unsent() bool { return s.unflushed || len(s.backlog) > 0 }

// Flush pushes out what the transports hold back, as far as they can.
func (s *Set) Flush() {
	s.unflushed = false
	for _, t := range s.transports {
		if !t.Flush() {
			s.unflushed = true
		}
	}
}

// Progress hands sink some of what has arrived, and sends some of what waits. It
// reports whether anything happened.
func (s *Set) Progress(sink transport.Sink) (busy bool) {
	if s.unflushed {
		s.Flush()
	}
	for _, t := range s.transports {
		if t.Poll(sink) {
			busy = true
		}
	}
	return len(s.backlog) > 0 && s.drain() || busy
}

func (s *Set) drain() (busy bool) {
	for i := 0; i < len(s.backlog); {
		l := s.backlog[i]
		if l.drain() {
			busy = true
		}
		l.backlog = l.frames.Len()+l.parts.Len() > 0
		if l.backlog {
			i++
			continue
		}
		last := len(s.backlog) - 1
		s.backlog[i], s.backlog = s.backlog[last], s.backlog[:last]
	}
	return busy
}

// Arm asks every transport to ring a bell when Progress has something to do.
func (s *Set) Arm(bell chan<- struct{}) {
	for _, t := range s.transports {
		t.Arm(bell)
	}
}

// Sleeper returns the set's transport if it has only one, and a thread can sleep in that.
func (s *Set) Sleeper() (sleeper transport.Sleeper) {
	if len(s.transports) == 1 {
		sleeper, _ = s.transports[0].(transport.Sleeper)
	}
	return sleeper
}

// Disarm withdraws Arm.
func (s *Set) Disarm() {
	for _, t := range s.transports {
		t.Disarm()
	}
}

// Close closes the transports and empties the set.
func (s *Set) Close() (err error) {
	for _, t := range s.transports {
		err = errors.Join(err, t.Close())
	}
	*s = Set{}
	return err
}
