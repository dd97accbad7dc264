package engine

import (
	"github.com/rankwire/rankwire/internal/schedule"
)

// gait is how the interpreter treats receives.
type gait uint8

const (
	opening   gait = iota // it stops at the first
	sprinting             // it waits for each in turn, briefly, and stops at one that is late
	posting               // it posts them
)

func (r *run) bytes(s *schedule.Span) []byte {
	return r.buffers[s.Buf][s.Off*r.elemSize:][:s.Len*r.elemSize]
}

// interpret takes a collective's steps as far as it can.
func (e *Engine) interpret(r *run, gait gait) {
	for ; len(r.steps) > 0 && r.fault == nil; r.steps = r.steps[1:] {
		switch s := &r.steps[0]; s.Op {
		case schedule.Send:
			if child := e.send(r.group, s.Peer, r.tag, r.check, r.bytes(&s.A)); child != nil {
				child.parent = r
				r.sends++
			}
		case schedule.Recv, schedule.RecvRight, schedule.RecvLeft:
			if gait == posting {
				e.postStep(r, s)
			} else if gait == opening || !e.snatchStep(r, s) {
				return
			}
		case schedule.Combine:
			r.combine(r.bytes(&s.To), r.bytes(&s.A), r.bytes(&s.B))
		case schedule.Copy:
			place(r.bytes(&s.To), r.bytes(&s.A))
		default:
			if r.blocked() {
				return
			}
		}
	}
}

// blocked reports whether the wait that is the next step has to go on.
func (r *run) blocked() bool { return r.recvs > 0 || r.sends > 0 && r.steps[0].Op == schedule.Wait }

func (e *Engine) postStep(r *run, s *schedule.Step) {
	child := e.newOp(recvOp, r.group, s.Peer, r.tag)
	child.parent, child.check, child.buf = r, r.check, r.bytes(&s.To)
	if s.Op != schedule.Recv {
		child.with, child.left = r.bytes(&s.A), s.Op == schedule.RecvLeft
	}
	r.recvs++
	e.post(child)
}

func (e *Engine) snatchStep(r *run, s *schedule.Step) bool {
	to := r.bytes(&s.To)
	if len(to) > snatchBytes {
		return false
	}
	p, in := e.snatch(r.group, s.Peer, r.tag, r.check)
	if p == nil || len(in) != len(to) {
		return false
	}
	switch s.Op {
	case schedule.Recv:
		place(to, in)
	case schedule.RecvRight:
		r.combine(to, r.bytes(&s.A), in)
	default:
		r.combine(to, in, r.bytes(&s.A))
	}
	e.consume(p, len(in))
	return true
}
