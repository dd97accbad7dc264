package kv

// An outcome is one decode rank's part in deciding a request, so that all the
// decode ranks that survive decide alike. It is a pure state machine.
//
// A rank that holds all its bytes votes to the first rank. Until it has voted it
// may veto, which is final for all; afterwards it can only ask the first rank to.
// With every vote, the first rank decides on success. Because it may die while
// saying so, each rank waits until every earlier one has given its verdict or is
// lost, adopts the latest verdict, and gives that to the later ranks.
type outcome struct {
	self      int
	ranks     []voter
	withdrawn bool
	decided   bool

	send   func(to int, k kind, f *failure)
	decide func(f *failure) // once; nil is success
}

type voter struct {
	voted   bool
	spoke   bool
	verdict *failure
	lost    *failure
}

// approve casts this rank's vote.
func (o *outcome) approve() {
	if o.decided {
		return
	}
	o.ranks[o.self].voted = true
	if o.self > 0 {
		o.send(0, kindVote, nil)
	}
	o.advance()
}

// object fails the request, unless it is too late.
func (o *outcome) object(f *failure) {
	if o.mayVeto() {
		o.veto(f)
	} else if !o.decided && !o.withdrawn {
		o.withdrawn = true
		o.send(0, kindWithdraw, f)
	}
}

func (o *outcome) hear(from int, k kind, f *failure) {
	switch k {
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
	if o.ranks[rank].lost = f; o.mayVeto() {
		o.veto(f)
	}
	o.advance()
}

func (o *outcome) mayVeto() bool { return o.self == 0 || !o.ranks[o.self].voted }

// veto is passed on by all who hear it, in case its sender dies.
func (o *outcome) veto(f *failure) { o.conclude(kindVeto, 0, f) }

func (o *outcome) advance() {
	if !o.ranks[o.self].voted {
		return
	}
	if o.self == 0 {
		for _, r := range o.ranks {
			if !r.voted {
				return
			}
		}
	}
	verdict := o.ranks[0].lost
	for _, r := range o.ranks[:o.self] {
		if r.spoke {
			verdict = r.verdict
		} else if r.lost == nil {
			return
		}
	}
	o.conclude(kindVerdict, o.self, verdict)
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
