package nccl

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A simulated launch has two ends, each on a GPU of its own.
type simulatedEnd struct {
	launch, gpu int
	ticket      ticket
	proposal    uint64
	step        int // 0 before proposing, 1 before agreeing, 2 before its turn, 3 launched
	other       *simulatedEnd
}

// Ends take their steps in a random order. Then the GPUs run their kernels one at
// a time, in the order of launching, and a kernel ends only beside its other end.
func TestAnyInterleavingGivesAnOrderThatFinishes(t *testing.T) {
	const gpus, launches = 4, 12
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		var queues [gpus]launchQueue
		var launched [gpus][]int
		var ends []*simulatedEnd
		for launch := range launches {
			places, tie := random.Perm(gpus), random.Uint64()
			a := &simulatedEnd{launch: launch, gpu: places[0], ticket: ticket{tie: tie, turn: make(chan struct{}, 1)}}
			b := &simulatedEnd{launch: launch, gpu: places[1], ticket: ticket{tie: tie, turn: make(chan struct{}, 1)}, other: a}
			a.other = b
			ends = append(ends, a, b)
		}
		for {
			ready := slices.DeleteFunc(slices.Clone(ends), func(e *simulatedEnd) bool {
				return e.step == 3 || e.step == 1 && e.other.step == 0 || e.step == 2 && len(e.ticket.turn) == 0
			})
			if len(ready) == 0 {
				break
			}
			e := ready[random.IntN(len(ready))]
			switch q := &queues[e.gpu]; e.step {
			case 0:
				e.proposal = q.propose(&e.ticket)
			case 1:
				q.agree(&e.ticket, max(e.proposal, e.other.proposal))
			case 2:
				launched[e.gpu] = append(launched[e.gpu], e.launch)
				q.remove(&e.ticket)
			}
			e.step++
		}
		for finished := range launches {
			first := func(e *simulatedEnd) bool { return len(launched[e.gpu]) > 0 && launched[e.gpu][0] == e.launch }
			i := slices.IndexFunc(ends, func(e *simulatedEnd) bool { return first(e) && first(e.other) })
			if i < 0 {
				t.Fatalf("seed %d: stuck after %d kernels, with %v left", seed, finished, launched)
			}
			for _, e := range []*simulatedEnd{ends[i], ends[i].other} {
				launched[e.gpu] = launched[e.gpu][1:]
			}
		}
	}
}
