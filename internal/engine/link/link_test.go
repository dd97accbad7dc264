package link

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/transport"
)

// wire is a simulated transport that takes as many bytes as it has room for.
type wire struct {
	transport.Transport
	room    int
	frames  []frame.Frame
	flushes int
}

func (w *wire) Begin(_ int, h *transport.Header, payload []byte) (int, bool) {
	if w.room == 0 {
		return 0, false
	}
	w.frames = append(w.frames, frame.Frame{Header: *h})
	return w.Continue(0, payload), true
}

func (w *wire) Continue(_ int, rest []byte) int {
	n, last := min(len(rest), w.room), &w.frames[len(w.frames)-1]
	last.Payload = append(last.Payload, rest[:n]...)
	w.room -= n
	return n
}

func (w *wire) Flush() bool {
	w.flushes++
	return true
}

func (w *wire) Poll(transport.Sink) bool { return false }

func (w *wire) kinds() (kinds []frame.Kind) {
	for _, f := range w.frames {
		kinds = append(kinds, frame.KindOf(&f.Header))
	}
	return kinds
}

type owner struct{ sent int }

func (o *owner) Sent(n int) { o.sent += n }

func open(room int) (*Set, *Link, *wire) {
	s, l, w := new(Set), new(Link), &wire{room: room}
	s.Add(w)
	s.Open(l, 1, w, MinWindow)
	return s, l, w
}

func drain(s *Set, w *wire, step int) {
	for len(s.Backlog()) > 0 {
		w.room = step
		s.Progress(nil)
	}
}

func TestFramesLeaveWholeAndInOrder(t *testing.T) {
	s, l, w := open(5)
	first, second, sender := []byte("the first message"), []byte("two"), new(owner)
	l.SendEager(frame.Message{}, first).Owner = sender
	w.room = 100 // a later frame must not pass, although there is room for it
	l.Send(frame.Signal(frame.KindPing))
	l.SendEager(frame.Message{}, second).Owner = sender
	if len(w.frames) != 1 || sender.sent != 0 || !l.Backlogged() {
		t.Fatalf("%d frames began while the first was open", len(w.frames))
	}
	drain(s, w, 3)
	if !slices.Equal(w.kinds(), []frame.Kind{frame.KindEager, frame.KindPing, frame.KindEager}) ||
		!bytes.Equal(w.frames[0].Payload, first) || !bytes.Equal(w.frames[2].Payload, second) || sender.sent != len(first)+len(second) {
		t.Errorf("the wire got %+v", w.frames)
	}
	s.Progress(nil)
	if s.Unsent() || w.flushes == 0 || !l.Used() {
		t.Error("a buffered transport was not flushed")
	}
}

func TestOtherFramesPassLongData(t *testing.T) {
	s, l, w := open(1 << 30)
	data, sender := make([]byte, 2*transport.MaxPayload+1), new(owner)
	l.SendData(frame.Data{Recv: 7, Offset: 10}, data, sender)
	s.Progress(nil)
	l.Send(frame.Signal(frame.KindRevoke))
	drain(s, w, 1<<30)
	if !slices.Equal(w.kinds(), []frame.Kind{frame.KindData, frame.KindRevoke, frame.KindData, frame.KindData}) || sender.sent != len(data) {
		t.Fatalf("the wire got %v, and %d bytes were counted", w.kinds(), sender.sent)
	}
	if last := frame.DataOf(&w.frames[3].Header); last != (frame.Data{Recv: 7, Offset: 10 + 2*transport.MaxPayload}) {
		t.Errorf("the last frame is %+v", last)
	}
}

func TestADetachedBufferIsNotReadAgain(t *testing.T) {
	s, l, w := open(2)
	buf, doomed, other := []byte("payload"), new(owner), new(owner)
	l.SendEager(frame.Message{}, buf).Owner = doomed
	l.SendData(frame.Data{}, buf, doomed)
	l.SendData(frame.Data{}, []byte("other"), other)
	l.Detach(func(o Owner) bool { return o == doomed })
	clear(buf)
	drain(s, w, 100)
	if len(w.frames) != 2 || string(w.frames[0].Payload) != "payload" || doomed.sent != 0 || other.sent != 5 {
		t.Errorf("the wire got %+v", w.frames)
	}
}

func TestCreditBoundsEagerMessagesAndComesBack(t *testing.T) {
	_, sender, _ := open(1 << 30)
	_, receiver, back := open(1 << 30)
	buf, sent := make([]byte, 1000), 0
	for ; sender.FitsEager(len(buf)); sent++ {
		sender.SendEager(frame.Message{}, buf)
	}
	if sent != MinWindow/cost(len(buf)) || receiver.FitsEager(MinWindow/4+1) {
		t.Fatalf("%d messages fit the window", sent)
	}
	for range sent {
		receiver.Consumed(len(buf))
	}
	for _, f := range back.frames {
		sender.AddCredit(frame.CreditOf(&f.Header))
	}
	if len(back.frames) > 4 || sender.credit.available+receiver.credit.owed != MinWindow || !sender.FitsEager(MinWindow/4) {
		t.Errorf("%d frames returned credit up to %d", len(back.frames), sender.credit.available)
	}
}

func TestADroppedLinkSendsNothing(t *testing.T) {
	s, l, w := open(0)
	l.Send(frame.Signal(frame.KindPing))
	l.Drop()
	l.Send(frame.Signal(frame.KindPing))
	drain(s, w, 100)
	if len(w.frames) != 0 {
		t.Errorf("the wire got %v", w.kinds())
	}
}
