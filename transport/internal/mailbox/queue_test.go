package mailbox

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAQueueWrapsItsCounters(t *testing.T) {
	g, random := GeometryFor(1000), rand.New(rand.NewPCG(1, 2))
	for _, largest := range []int{inlineBytes, 200, 2 << 10} {
		head, bulk := make([]byte, g.HeadBytes()), make([]byte, g.Bulk)
		w, r := newCursor(g, head, newPair(g, true)), newCursor(g, head, newPair(g, false))
		w.bulk, r.bulk = bulk, bulk
		start := w
		for round := range 100 {
			var sent [][]byte
			for {
				piece := bytes.Repeat([]byte{byte(round + len(sent))}, random.IntN(largest+1))
				if !w.put(nil, piece, len(piece)) {
					break
				}
				sent = append(sent, piece)
			}
			if len(sent) == 0 {
				t.Fatalf("an empty queue has no room at slot %d", w.slot)
			}
			for _, want := range sent {
				s := r.at(r.slot)
				got := s.inline[:]
				if len(want) > inlineBytes {
					got = r.bulkPiece(s.place(), len(want))
					r.passBulk(s.place())
				}
				if s.stamp != r.slot+1 || !bytes.HasPrefix(got, want) {
					t.Fatalf("slot %d was overwritten", r.slot)
				}
				r.free()
			}
			if r.at(r.slot).stamp == r.slot+1 {
				t.Fatalf("slot %d looks filled before it is", r.slot)
			}
		}
		if w.slot >= start.slot || largest > inlineBytes && w.bytes >= start.bytes {
			t.Errorf("the counters stand at %d and %d, and never wrapped", w.slot, w.bytes)
		}
	}
}

func TestAQueueThatWasFullLeavesNoGapsForAWhile(t *testing.T) {
	g, piece := GeometryFor(8), make([]byte, 2<<10)
	head, bulk := make([]byte, g.HeadBytes()), make([]byte, g.Bulk)
	w, r := newCursor(g, head, newPair(g, true)), newCursor(g, head, newPair(g, false))
	w.bulk, r.bulk = bulk, bulk
	// burst returns how many pieces the queue took, and how much of the ring.
	burst := func(most int) (pieces, bytes int) {
		before := w.bytes
		for pieces < most && w.put(nil, piece, len(piece)) {
			pieces++
		}
		for range pieces {
			r.passBulk(r.at(r.slot).place())
			r.free()
		}
		return pieces, int(w.bytes - before)
	}
	first, _ := burst(1 << 20)
	if second, _ := burst(1 << 20); second < 2*first {
		t.Errorf("it took %d pieces, and then %d", first, second)
	}
	for range 4 * g.Slots {
		burst(1)
	}
	if _, bytes := burst(1); bytes < 2*len(piece) {
		t.Errorf("a reader that keeps up gets a piece in %d bytes of the ring", bytes)
	}
}
