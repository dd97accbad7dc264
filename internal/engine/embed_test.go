package engine_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

func twoRanks(t *testing.T) (first, second *engine.Comm) {
	ranks := collectivetest.NewWorld(t, 2, nil).Endpoints
	return ranks[0].Engine.World(), ranks[1].Engine.World()
}

func route(peer, tag int) engine.Route {
	return engine.Route{Type: datatype.Bytes, Peer: peer, Tag: tag}
}

func wait(t *testing.T, r engine.Request) engine.Status {
	t.Helper()
	s, err := r.Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyAnUnmatchedReceiveIsWithdrawn(t *testing.T) {
	sender, receiver := twoRanks(t)
	got := make([]byte, 2)
	first, second := receiver.Irecv(got[:1], route(0, 1), nil), receiver.Irecv(got[1:], route(0, 1), nil)
	if first.Ended() || first.Poll() {
		t.Fatal("a receive has ended without a message")
	}
	go first.Withdraw()
	if s := wait(t, first); s != engine.Withdrawn || !first.Ended() || first.Withdraw() {
		t.Errorf("the withdrawn receive has the status %+v, or goes on", s)
	}
	send := sender.Isend([]byte{7}, route(1, 1))
	if send.Withdraw() {
		t.Error("a send was withdrawn")
	}
	wait(t, send)
	for !second.Poll() {
		continue
	}
	if !second.Ended() || second.Withdraw() {
		t.Error("a receive that has its message goes on")
	}
	if s := wait(t, second); s.Bytes != 1 || !bytes.Equal(got, []byte{0, 7}) {
		t.Errorf("the next receive has the status %+v, and the buffers hold %v", s, got)
	}
}

func TestAQuietEngineShowsItsNews(t *testing.T) {
	ranks := collectivetest.NewWorld(t, 2, nil).Endpoints
	sender, receiver := ranks[0].Engine.World(), ranks[1].Engine
	_, endTask := receiver.StartTask(mismatch.NewLabel("a task"))
	send := func() { wait(t, sender.Isend([]byte{7}, route(1, 1))) }
	for i, event := range []func(){send, send, func() { endTask(nil) }} { // the first opens a queue
		receiver.CatchUp()
		words, quiet := receiver.AppendQuiet(nil, 0)
		if !quiet {
			t.Fatalf("the engine is not quiet before event %d", i)
		}
		event()
		if !slices.ContainsFunc(words, memory.Watch.Changed) {
			t.Errorf("event %d changed no word", i)
		}
	}
	for range 2 {
		wait(t, receiver.World().Irecv(make([]byte, 1), route(0, 1), nil))
	}
}

func TestATaskEndsOnceAndOnlyWhenItSaysSo(t *testing.T) {
	w := collectivetest.NewWorld(t, 2, nil)
	e, label, failure := w.Endpoints[0], mismatch.NewLabel("a task"), errors.New("it failed")
	first, endFirst := e.StartTask(label)
	second, endSecond := e.StartTask(label)
	go endSecond(failure)
	if i, _, err := engine.WaitAny(t.Context(), []engine.Request{first, second}); i != 1 || !errors.Is(err, failure) {
		t.Errorf("task %d ended with %v", i, err)
	}
	third, endThird := e.StartTask(label)
	endSecond(nil) // its op may be the third's by now
	w.Kill(1)
	if first.Poll() || first.Withdraw() || third.Ended() {
		t.Error("a task has ended by itself")
	}
	endFirst(nil)
	endThird(nil)
	wait(t, first)
	wait(t, third)
}

func TestAClaimedMessageMatchesNoOtherReceive(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		sender, receiver := twoRanks(t)
		if claimed, _, err := receiver.Claim(t.Context(), engine.AnySource, engine.AnyTag, false); claimed != nil || err != nil {
			t.Fatalf("without a message it claimed %v, %v", claimed, err)
		}
		want, got := bytes.Repeat([]byte{1}, size), make([]byte, size)
		sends := []engine.Request{sender.Isend(want, route(1, 5)), sender.Isend([]byte{2}, route(1, 5))}
		claimed, s, err := receiver.Claim(t.Context(), engine.AnySource, engine.AnyTag, true)
		if err != nil || s.Source != 0 || s.Tag != 5 || s.Bytes != size {
			t.Fatalf("it claimed %+v, %v", s, err)
		}
		if wait(t, receiver.Irecv(got, route(0, 5), nil)); got[0] != 2 {
			t.Error("another receive got the claimed message")
		}
		if wait(t, claimed.Irecv(layout.Plain(got), datatype.Bytes)); !bytes.Equal(got, want) {
			t.Errorf("the claimed message of %d bytes has changed", size)
		}
		if err := engine.WaitAll(t.Context(), sends, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestAPrivateMessageMatchesNoWildcard(t *testing.T) {
	sender, receiver := twoRanks(t)
	wildcard := receiver.Irecv(make([]byte, 9), route(engine.AnySource, engine.AnyTag), nil)
	wait(t, sender.SendPrivate(layout.Plain([]byte("private")), 1, 3))
	if data, err := receiver.RecvPrivate(t.Context(), 0, 3); string(data) != "private" || err != nil || !wildcard.Withdraw() {
		t.Errorf("it received %q, %v", data, err)
	}
	wait(t, wildcard)
}

func TestAGroupFailsWithItsIntercommunicator(t *testing.T) {
	first, second := twoRanks(t)
	var pairs, groups []*engine.Comm
	for rank, world := range []*engine.Comm{first, second} {
		pair := world.Reserve(0)
		group := pair.ReserveGroup(rank)
		pair.Define(world, []int{0, 1}, false)
		group.Define(world, []int{rank}, false)
		pairs, groups = append(pairs, pair), append(groups, group)
	}
	cause := errors.New("given up")
	pairs[0].Revoke(cause)
	<-pairs[1].Done()
	for rank, group := range groups {
		if err := group.Err(); !errors.Is(err, fault.ErrRevoked) {
			t.Errorf("the group of rank %d has the error %v", rank, err)
		}
	}
	if err := first.Err(); err != nil {
		t.Error(err)
	}
}

func TestAnyTagTakesOnlyTheProgramsMessagesFromTheQueue(t *testing.T) {
	sender, receiver := twoRanks(t)
	got := make([]byte, 1)
	for i := range 12 {
		tag, behindPrivate := 5+i, i%3 == 2
		if behindPrivate {
			wait(t, sender.SendPrivate(layout.Plain([]byte{255}), 1, tag))
		}
		wait(t, sender.Isend([]byte{byte(i)}, route(1, tag)))
		var s engine.Status
		var err error
		if i%2 == 0 {
			s, err = receiver.Recv(t.Context(), got, route(0, engine.AnyTag), nil)
		} else {
			s, err = receiver.Irecv(got, route(0, engine.AnyTag), nil).Wait(t.Context())
		}
		if want := (engine.Status{Tag: tag, Count: 1, Bytes: 1}); s != want || got[0] != byte(i) || err != nil {
			t.Fatalf("message %d arrived as %v with %+v, %v", i, got, s, err)
		}
		if behindPrivate {
			if data, err := receiver.RecvPrivate(t.Context(), 0, tag); !bytes.Equal(data, []byte{255}) || err != nil {
				t.Fatalf("the private message arrived as %v, %v", data, err)
			}
		}
	}
}
