package engine

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
)

// A transfer with strided data goes in spread steps. Each covers a range of the packed form, however
// many runs that is, and one that travels takes the list of them along.

// spreadBytes is the most in one. It stays in cache, and its frame fits even if each run is one byte.
const spreadBytes = 32 << 10

// spreadStep returns the step of a transfer that starts at some byte of its packed form.
func (t *Transfer) spreadStep(l *layout.Layout, at int) (window.Step, window.Spread) {
	s, end := t.step(), t.bytes()
	s.InTurn = t.InTurn
	if at < t.Src.Len {
		end = t.Src.Len
	} else if t.Action.Atomic() {
		s.Op = window.Keep
	}
	return s, window.Spread{Layout: l, At: at, Bytes: min(end-at, spreadBytes-spreadBytes%t.Type.Size())}
}

// packedOperand returns a step's part of the source in room, or nothing if it has none.
func (t *Transfer) packedOperand(where window.Spread, room []byte) []byte {
	if where.At >= t.Src.Len {
		return nil
	}
	t.Src.Pack(room[:where.Bytes], where.At)
	return room[:where.Bytes]
}

// issueSpread is issue for a transfer that is not plain. Answers come in order, so the op of the last
// step stands for all.
func (w *Window) issueSpread(ctx context.Context, t *Transfer) (last *op, err error) {
	og, p, l, done := &w.comm.engine.origins, &w.parts[t.Rank], t.Layout, 0
	og.stats.BytesSent += int64(t.Src.Len)
	og.stats.BytesReceived += int64(t.Dst.Len)
	if l == nil {
		l = layout.Run(0, t.bytes())
	}
	if p.mapped && p.deferred.Len() == 0 {
		done = og.spreadDirectly(p, t, l)
	}
	for done < t.bytes() {
		last.detach()
		if err := w.throttle(ctx, t); err != nil {
			return nil, err
		}
		s, where := t.spreadStep(l, done)
		last = og.submitSpread(w, t, s, where)
		done += where.Bytes
	}
	return last, nil
}

// spreadDirectly is takeDirectly for a transfer that is not plain.
func (og *origins) spreadDirectly(p *part, t *Transfer, l *layout.Layout) (done int) {
	switch all := (window.Spread{Layout: l, Bytes: t.bytes()}); t.Action {
	case window.Put:
		layout.Copy(p.Region(t.step(), all), t.Src)
		return all.Bytes
	case window.Get:
		layout.Copy(t.Dst, p.Region(t.step(), all))
		return all.Bytes
	}
	room := og.targets.staging()
	for done < t.bytes() {
		s, where := t.spreadStep(l, done)
		old := room.old[:min(where.Bytes, t.Dst.Len)]
		if !p.UpdateSpread(s, where, old, t.packedOperand(where, room.operand[:]), room.data[:]) {
			break
		}
		if len(old) > 0 {
			t.Dst.Unpack(done, old)
		}
		done += where.Bytes
	}
	return done
}

// submitSpread returns the step's op if it is answered. Any other needs none, because it takes a copy
// of its operand along.
func (og *origins) submitSpread(w *Window, t *Transfer, s window.Step, where window.Spread) (o *op) {
	room := og.targets.staging()
	room.runs = where.Layout.AppendRuns(room.runs[:0], where.At, where.Bytes)
	step := frame.Access{Step: s, Bytes: where.Bytes, Runs: room.runs, Operand: t.packedOperand(where, room.operand[:])}
	if s.Action.Answered() {
		o = og.open(w, t.Rank, s.Action, where.Bytes)
		o.setRegion(t.Dst.Slice(where.At, where.Bytes))
		step.Answer.Recv = o.id
	}
	og.submit(w, t.Rank, &step, o)
	return o
}

// staging is the memory in which a spread step is packed.
type staging struct {
	data, old, operand [spreadBytes]byte
	runs               []byte
}

func (t *targets) staging() *staging {
	if t.room == nil {
		t.room = new(staging)
	}
	return t.room
}

// takeSpread is take for a spread step.
func (t *targets) takeSpread(w *Window, p *part, a *frame.Access) bool {
	where, room := window.Spread{Layout: a.Layout, Bytes: a.Bytes}, t.staging()
	switch a.Action {
	case window.Put:
		region := p.Region(a.Step, where)
		region.Unpack(0, a.Operand)
	case window.Get:
		t.answerInPlace(w, a, p.Region(a.Step, where))
	case window.Accumulate:
		return p.UpdateSpread(a.Step, where, nil, a.Operand, room.data[:])
	default:
		if !p.UpdateSpread(a.Step, where, room.old[:a.Bytes], a.Operand, room.data[:]) {
			return false
		}
		t.answerWithCopy(w, a, room.old[:a.Bytes])
	}
	return true
}
