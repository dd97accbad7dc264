package kv

import "time"

// verdictPatience is how long a rank that has voted waits for the verdict once it
// wants to fail the request.
const verdictPatience = 500 * time.Millisecond

// An outcome is one receiving rank's part in deciding a request, so that all the
// receivers that survive decide alike. It is a pure state machine.
//
// A rank that holds all its bytes tells the first rank that it is ready. When all
// are, the first rank asks for their votes, and with every vote it decides on
// success. Until a rank has voted it may veto, which is final for all. So a rank
// is free to fail the request while it waits for a slow or frozen sibling, and is
// bound only for the one round trip after its vote, in which it can only ask the
// first rank to veto.
//
// Because the first rank may die while it gives its verdict, each rank waits until
// every earlier one has given its verdict or is lost, adopts the latest verdict,
// and gives that to the later ranks.
//
// A bound rank gives up after verdictPatience. The first rank therefore asks again
// if the votes took half that long, so that it does not wake from a freeze and
// count the vote of a rank that has since given up.
type outcome struct {
	self    int
	ranks   []voter
	asked   time.Time // on the first rank: when it last asked for votes
	decided bool

	now    func() time.Time
	send   func(to int, k kind, f *failure)
	decide func(f *failure) // once; nil is success
}

type voter struct {
	ready, voted bool
	spoke        bool // it has given its verdict
	verdict      *failure
	lost         *failure
}

// approve says that this rank holds all its bytes.
func (o *outcome) approve() {
	if o.decided || o.ranks[o.self].ready {
		return
	}
	o.ranks[o.self].ready = true
	if o.self > 0 {
		o.send(0, kindReady, nil)
	}
	o.advance()
}

// object fails the request, or after this rank's vote asks the first rank to.
func (o *outcome) object(f *failure) {
	if o.mayVeto() {
		o.veto(f)
	} else if !o.decided {
		o.send(0, kindWithdraw, f)
	}
}

// giveUp ends the wait that follows an objection: with the latest verdict that has
// come, or else with inDoubt.
func (o *outcome) giveUp(inDoubt *failure) {
	o.conclude(kindVerdict, o.self, o.latestVerdict(inDoubt))
}

func (o *outcome) hear(from int, k kind, f *failure) {
	if o.decided {
		return
	}
	switch k {
	case kindReady:
		o.ranks[from].ready = true
	case kindAsk:
		o.ranks[o.self].voted = true
		o.send(0, kindVote, nil)
	case kindVote:
		o.ranks[from].voted = true
	case kindVeto, kindWithdraw:
		o.veto(f)
	case kindVerdict:
		o.ranks[from].spoke, o.ranks[from].verdict = true, f
	}
	o.advance()
}

func (o *outcome) lose(rank int, f *failure) {
	o.ranks[rank].lost = f
	if o.mayVeto() {
		o.veto(f)
	}
	o.advance()
}

func (o *outcome) mayVeto() bool { return o.self == 0 || !o.ranks[o.self].voted }

// veto is passed on by all who hear it, in case its sender dies.
func (o *outcome) veto(f *failure) { o.conclude(kindVeto, 0, f) }

func (o *outcome) advance() {
	switch {
	case o.decided:
	case o.self == 0:
		o.collectVotes()
	case o.ranks[o.self].voted && all(o.ranks[:o.self], func(r voter) bool { return r.spoke || r.lost != nil }):
		o.conclude(kindVerdict, o.self, o.latestVerdict(o.ranks[0].lost))
	}
}

// collectVotes is the first rank's part.
func (o *outcome) collectVotes() {
	others := o.ranks[1:]
	voted := all(others, func(r voter) bool { return r.voted })
	switch {
	case !all(o.ranks, func(r voter) bool { return r.ready }):
	case len(others) == 0 || voted && o.now().Sub(o.asked) < verdictPatience/2:
		o.conclude(kindVerdict, 0, nil)
	case voted || o.asked.IsZero():
		o.asked = o.now()
		for i := range others {
			others[i].voted = false
			o.send(1+i, kindAsk, nil)
		}
	}
}

func (o *outcome) latestVerdict(otherwise *failure) *failure {
	for i := o.self - 1; i >= 0; i-- {
		if o.ranks[i].spoke {
			return o.ranks[i].verdict
		}
	}
	return otherwise
}

func all(ranks []voter, holds func(voter) bool) bool {
	for _, r := range ranks {
		if !holds(r) {
			return false
		}
	}
	return true
}

// conclude tells the other ranks, from first on, and decides.
func (o *outcome) conclude(k kind, first int, f *failure) {
	if o.decided {
		return
	}
	o.decided = true
	for to := first; to < len(o.ranks); to++ {
		if to != o.self {
			o.send(to, k, f)
		}
	}
	o.decide(f)
}
