package queue

import (
	"math/rand/v2"
	"testing"
)

func TestAFifoKeepsItsOrderAsItGrows(t *testing.T) {
	var q Fifo[int]
	random, pushed, popped := rand.New(rand.NewPCG(1, 1)), 0, 0
	for range 10_000 {
		if q.Len() > 0 && random.IntN(5) < 2 {
			if got := q.Pop(); got != popped {
				t.Fatalf("popped %d, want %d", got, popped)
			}
			popped++
		} else {
			q.Push(pushed)
			pushed++
		}
	}
	if q.Len() != pushed-popped || *q.At(q.Len() - 1) != pushed-1 {
		t.Errorf("%d items after %d pushes and %d pops", q.Len(), pushed, popped)
	}
}

func TestContainersGiveBackABurst(t *testing.T) {
	var q Fifo[int]
	var s Spares[int]
	for i := range 3 * Keep {
		q.Push(i)
		s.Put(new(int))
	}
	for q.Len() > 0 {
		q.Drop()
	}
	if len(q.items) > Keep || len(s.items) > Keep {
		t.Errorf("they keep room for %d and %d items", len(q.items), len(s.items))
	}
	q.Push(7)
	if q.Pop() != 7 {
		t.Error("the emptied queue does not work")
	}
}

func TestBuffersAreReusedUntilTheyLieIdle(t *testing.T) {
	var b Buffers
	for n := 1; n < 1<<22; n += 1 + n/7 {
		buf := b.Get(n)
		b.Put(buf)
		if again := b.Get(cap(buf)); len(buf) != n || cap(buf) > max(n+n/4, 64) || &again[0] != &buf[0] {
			t.Fatalf("Get(%d) has room for %d, or was not reused", n, cap(buf))
		}
	}
	b.Put(b.Get(2 << 20))
	b.Trim()
	kept := b.kept
	b.Trim()
	if kept == 0 || b.kept != 0 {
		t.Errorf("it kept %d bytes while in use, and %d when idle", kept, b.kept)
	}
}
