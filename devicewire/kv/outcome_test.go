package kv

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A poll is decode ranks whose messages are delayed, and who may die with
// messages unsent.
type poll struct {
	ranks    []*outcome
	links    map[[2]int][]func()
	dead     []bool
	verdicts map[int]*failure
	clock    time.Time
}

func newPoll(t *testing.T, n int) *poll {
	p := &poll{links: map[[2]int][]func(){}, dead: make([]bool, n), verdicts: map[int]*failure{}, clock: time.Unix(1, 0)}
	for from := range n {
		p.ranks = append(p.ranks, &outcome{
			self: from, ranks: make([]voter, n), now: func() time.Time { return p.clock },
			send: func(to int, k kind, f *failure) {
				p.links[[2]int{from, to}] = append(p.links[[2]int{from, to}], func() { p.ranks[to].hear(from, k, f) })
			},
			decide: func(f *failure) {
				if _, twice := p.verdicts[from]; twice {
					t.Fatalf("rank %d decided twice", from)
				}
				p.verdicts[from] = f
			},
		})
	}
	return p
}

func (p *poll) kill(rng *rand.Rand, victim int) {
	p.dead[victim] = true
	for to := range p.ranks {
		link := [2]int{victim, to}
		sent := p.links[link][:rng.IntN(len(p.links[link])+1)]
		p.links[link] = append(sent, func() { p.ranks[to].lose(victim, place{Rank: victim}.failure(ErrPeerLost)) })
	}
}

func (p *poll) deliver(from, to int) bool {
	link := [2]int{from, to}
	if len(p.links[link]) == 0 || p.dead[to] {
		return false
	}
	next := p.links[link][0]
	p.links[link] = p.links[link][1:]
	next()
	return true
}

func TestSurvivorsDecideAlike(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(8, 8))
	successesAfterDeath := 0
	trials := 10000
	if testing.Short() {
		trials = 1000
	}
	for trial := range trials {
		n := 1 + rng.IntN(5)
		p := newPoll(t, n)
		acted, refused, troubled := make([]bool, n), false, false
		for step, busy := 0, true; busy || step < 60; step++ {
			busy = false
			if step < 20 && rng.IntN(8) == 0 {
				p.clock = p.clock.Add(time.Second) // slow votes make the first rank ask again
			}
			for _, k := range rng.Perm(n * n) {
				from, to := k/n, k%n
				switch luck := rng.IntN(40 * n); {
				case from != to:
					if step >= 59 || luck%3 == 0 {
						busy = p.deliver(from, to) || busy
					}
				case p.dead[to] || step > 20:
				case luck == 0 || luck == 5 && step > 10:
					p.ranks[to].object(place{Rank: to}.failure(ErrCanceled))
					refused, troubled, acted[to] = refused || !acted[to], true, true
				case luck < 5 && trial%2 == 0:
					p.kill(rng, to)
					refused, troubled = refused || !acted[to], true
				case !acted[to] && (luck%2 == 0 || step == 20):
					p.ranks[to].approve()
					acted[to] = true
				}
			}
			if step == 20 {
				step = 58
			}
		}
		outcomes := map[bool]bool{}
		for rank := range n {
			f, decided := p.verdicts[rank]
			if !decided && !p.dead[rank] {
				t.Fatalf("trial %d: rank %d never decides", trial, rank)
			}
			if !p.dead[rank] {
				outcomes[f == nil] = true
			}
		}
		if len(outcomes) > 1 || refused && outcomes[true] || !troubled && outcomes[false] {
			t.Fatalf("trial %d: verdicts %v, dead %v, refused %v, troubled %v", trial, p.verdicts, p.dead, refused, troubled)
		}
		if p.dead[0] && outcomes[true] {
			successesAfterDeath++
		}
	}
	if successesAfterDeath == 0 {
		t.Error("no trial succeeded after the first rank's death")
	}
}

// Whichever rank freezes, after however many messages, the others end once they
// have objected and given up. When it wakes, it differs from them only if it had
// decided already, and then they know that the outcome is in doubt.
func TestFrozenRanksHoldNobodyUp(t *testing.T) {
	const n = 3
	canceled, inDoubt := place{}.failure(ErrCanceled), place{}.failure(ErrInDoubt)
	rng := rand.New(rand.NewPCG(3, 3))
	doubts := 0
	for trial := range 3000 {
		p, frozen := newPoll(t, n), trial%n
		run := func(limit, skip int) {
			for busy := true; busy; {
				busy = false
				for _, k := range rng.Perm(n * n) {
					if from, to := k/n, k%n; limit > 0 && from != skip && to != skip && p.deliver(from, to) {
						busy, limit = true, limit-1
					}
				}
			}
		}
		for _, o := range p.ranks {
			o.approve()
		}
		run(rng.IntN(10), -1)
		_, decidedBefore := p.verdicts[0]
		for _, act := range []func(*outcome){func(o *outcome) { o.object(canceled) }, func(o *outcome) { o.giveUp(inDoubt) }} {
			for rank, o := range p.ranks {
				if rank != frozen {
					act(o)
				}
			}
			run(100, frozen)
			p.clock = p.clock.Add(verdictPatience)
		}
		run(100, -1)
		successes, firmFailures := 0, 0
		for _, f := range p.verdicts {
			switch f {
			case nil:
				successes++
			case inDoubt:
				doubts++
			default:
				firmFailures++
			}
		}
		if len(p.verdicts) != n || successes > 0 && (firmFailures > 0 || !decidedBefore) {
			t.Fatalf("trial %d: rank %d froze, and the verdicts are %v", trial, frozen, p.verdicts)
		}
	}
	if doubts == 0 {
		t.Error("no rank froze at the decision")
	}
}
