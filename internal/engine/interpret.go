package engine

import (
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/schedule"
)

// atReceive is what the interpreter does at a step that receives.
type atReceive uint8

const (
	stopAtReceive atReceive = iota
	peekAtReceive           // wait briefly for the message, and stop if it is late
	postReceive
)

func (r *run) bytes(s *schedule.Span) []byte {
	return r.buffers[s.Buf][s.Off*r.elemSize:][:s.Len*r.elemSize]
}

// interpret takes a run's steps as far as it can. It is the one interpreter of schedules,
// for blocking and non-blocking calls on every transport.
func (cs *collectives) interpret(r *run, mode atReceive) {
	for ; len(r.steps) > 0 && r.fault == nil; r.steps = r.steps[1:] {
		s := &r.steps[0]
		if r.piecewise && s.Op < schedule.WaitRecvs {
			if !cs.irregularStep(r, s, mode) {
				return
			}
			continue
		}
		switch s.Op {
		case schedule.Send:
			p, data := cs.peers.get(r.comm.members[s.Peer]), r.bytes(&s.A)
			var o *op
			if len(data) <= smallBytes || !cs.lends(p, s, data) {
				o = cs.sender.sendAs(r.comm, p, s.Peer, r.tag, r.hash, data, r.sendsResult(s))
			} else if !cs.relayFan(r, p, data) {
				o = cs.sender.sendOffered(r.comm, p, s.Peer, r.tag, r.hash, data)
			}
			if o != nil {
				o.parent = r
				r.sends++
			}
		case schedule.Recv, schedule.RecvRight, schedule.RecvLeft:
			if mode == postReceive {
				cs.postStep(r, s)
			} else if mode == stopAtReceive || !cs.peekStep(r, s) {
				return
			}
		case schedule.Combine:
			r.combine(r.bytes(&s.To), r.bytes(&s.A), r.bytes(&s.B))
		case schedule.Copy:
			placePart(r.bytes(&s.To), r.bytes(&s.A), len(r.buffers[s.To.Buf]))
		default:
			if r.mustWait() {
				return
			}
		}
	}
}

// lends reports whether the receiver of a large step had better copy it, even if it fits the queue.
// Where ranks take turns on the cores, the queue's two copies do not overlap, and one from huge pages wins.
func (cs *collectives) lends(p *peer, s *schedule.Step, data []byte) bool {
	const worthASwitch = 128 << 10
	return p.Direct != nil && (s.Fanned || cs.cfg.Crowded && len(data) > worthASwitch && cs.heat.Huge(data))
}

// sendsResult reports whether a step sends from a reduction's destination to the only other rank. A peer that
// read it in place would take its cache lines, and taking them back to write the next result costs more than a copy.
func (r *run) sendsResult(s *schedule.Step) bool {
	return s.A.Buf == schedule.Dst && r.kernel != nil && len(r.comm.members) == 2
}

// mustWait reports whether the wait that is the next step has to go on.
func (r *run) mustWait() bool { return r.recvs > 0 || r.sends > 0 && r.steps[0].Op == schedule.Wait }

// transferEnded counts one of the run's transfers, and reports whether the run can go on.
func (r *run) transferEnded(kind opKind) bool {
	if kind == sendOp {
		r.sends--
	} else {
		r.recvs--
	}
	return len(r.steps) > 0 && r.steps[0].Op >= schedule.WaitRecvs && !r.mustWait()
}

func (cs *collectives) postStep(r *run, s *schedule.Step) {
	o := cs.ops.start(recvOp, r.comm, s.Peer, r.tag)
	o.parent, o.signature, o.buf = r, r.hash, r.bytes(&s.To)
	if s.Op != schedule.Recv {
		o.operand, o.messageLeft = r.bytes(&s.A), s.Op == schedule.RecvLeft
	}
	r.recvs++
	cs.receiver.post(o)
}

// peekMessage returns a run's next message from a rank if it has some length and comes promptly, and
// else a nil peer.
func (cs *collectives) peekMessage(r *run, from, length int) (*peer, []byte) {
	if length > peekBytes {
		return nil, nil
	}
	p, data, _ := cs.receiver.peek(r.comm, match.Envelope{Source: from, Tag: r.tag}, r.hash)
	if len(data) != length {
		return nil, nil
	}
	return p, data
}

func (cs *collectives) peekStep(r *run, s *schedule.Step) bool {
	to := r.bytes(&s.To)
	p, data := cs.peekMessage(r, s.Peer, len(to))
	if p == nil {
		return false
	}
	switch s.Op {
	case schedule.Recv:
		place(to, data)
	case schedule.RecvRight:
		r.combine(to, r.bytes(&s.A), data)
	default:
		r.combine(to, data, r.bytes(&s.A))
	}
	cs.receiver.consume(p, len(data))
	return true
}
