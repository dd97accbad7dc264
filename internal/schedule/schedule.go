// Package schedule turns a collective call into the list of steps that one rank
// takes. It is pure: it moves no data, and the engine's one interpreter runs
// every schedule, blocking or not, on every transport.
//
// Between two ranks, the sends and receives of a schedule match in order. A round
// starts its sends first, so a rank may wait at each receive in turn.
package schedule

// Buffer names one of the three memories of a call.
type Buffer uint8

// The memories of a call.
const (
	Src Buffer = iota
	Dst
	Scratch
)

// Span is a range of elements in a buffer.
type Span struct {
	Buf      Buffer
	Off, Len int
}

func (s Span) part(off, n int) Span { return Span{s.Buf, s.Off + off, n} }

// Op is what a step does. Sends and receives only start a transfer; its memory
// is busy until a wait.
type Op uint8

// The steps. "In" is the message from the step's peer.
const (
	Send      Op = iota // send A
	Recv                // To = in
	RecvRight           // To = A op in
	RecvLeft            // To = in op A
	Combine             // To = A op B
	Copy                // To = A
	WaitRecvs           // finish the receives started so far
	Wait                // finish the sends too
)

// Step is one instruction of a schedule.
type Step struct {
	Op Op
	// Fanned marks a send to one of several ranks that can all copy from this one at once.
	Fanned   bool
	Peer     int
	To, A, B Span
}

// Kind is a collective operation.
type Kind uint8

// The collective operations.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	ReduceScatter
	Allgather
	Alltoall
	Gather
	Scatter
	Scan
	Exscan
	Allgatherv
	ReduceScatterv
	Alltoallv
	Gatherv
	Scatterv
	Sparse  // given transfers between given ranks
	Bridged // from one group of the ranks to the other
	Kinds   // how many there are
)

// Alias says how a rank's two buffers share memory. It never changes the
// messages, so ranks may differ in it.
type Alias uint8

// The ways in which buffers share memory.
const (
	Apart   Alias = iota
	InPlace       // equal, or the smaller is this rank's block of the larger
	Overlap       // any other way; the source is copied first
)

// Shape is a call without its per-rank counts. Equal shapes on one topology
// have equal schedules, unless the kind has such counts.
type Shape struct {
	// Count is the elements of one block, or of the whole where a kind has no
	// blocks. For Gatherv and Scatterv it is this rank's own count.
	Count    int
	ElemSize int
	Root     int
	Kind     Kind
	Alias    Alias
	Ordered  bool // the operator is not commutative
	// Strided says that this rank's destination is costly to go over. It never changes the
	// messages. Only a call whose result is as long as its source can be both that and in place.
	Strided bool
}

// Problem is a call as one rank sees it.
type Problem struct {
	Shape
	// DstCounts and SrcCounts cut a buffer into packed blocks, by rank, for the
	// kinds that end in v.
	DstCounts, SrcCounts []int
	// In and Out are the transfers of a Sparse call, whose Count is the length of
	// its source. Those with one peer match in order.
	In, Out []Edge
	// Bridge says what a Bridged call does.
	Bridge Bridge
}

// Edge is a range of elements that comes from or goes to a rank, maybe this one.
type Edge struct{ Peer, Off, Len int }

// Varies reports whether the kind has per-rank counts.
func (k Kind) Varies() bool { return k >= Allgatherv }

// Schedule is one rank's part in a collective. It ends with every transfer
// finished.
type Schedule struct {
	Steps   []Step
	Scratch int // elements

	dstOffsets, srcOffsets, across []int
}

// Build replaces s with the cheapest schedule for p, reusing its memory.
func (s *Schedule) Build(t *Topology, p *Problem) { s.BuildWith(t, p, Choose(t, p)) }

// BuildWith replaces s with the schedule of a given choice.
func (s *Schedule) BuildWith(t *Topology, p *Problem, c Choice) {
	s.Steps, s.Scratch = s.Steps[:0], 0
	j := job{s: s, top: t, team: t.all, Shape: p.Shape, radix: c.Radix}
	if p.Strided && p.Alias == InPlace {
		j.Alias = Apart
	}
	switch p.Kind {
	case Bridged:
		bridged(j, p.Bridge, p.SrcCounts)
	case Sparse:
		j.place(p)
		sparse(j, p.In, p.Out)
	default:
		j.place(p)
		c.Algorithm.build(j)
	}
	s.wait()
	if p.Strided {
		s.spareDestination(p.Alias == InPlace)
	}
}

func (s *Schedule) add(op Op, peer int, to, a Span) {
	s.Steps = append(s.Steps, Step{Op: op, Peer: peer, To: to, A: a})
}

func (s *Schedule) scratch(n int) Span {
	s.Scratch += n
	return Span{Scratch, s.Scratch - n, n}
}

func (s *Schedule) copy(to, from Span) {
	if to != from && to.Len > 0 {
		s.add(Copy, 0, to, from)
	}
}

func (s *Schedule) combine(to, a, b Span) {
	s.Steps = append(s.Steps, Step{Op: Combine, To: to, A: a, B: b})
}

func (s *Schedule) waitRecvs() { s.add(WaitRecvs, 0, Span{}, Span{}) }

func (s *Schedule) wait() {
	switch last := len(s.Steps) - 1; {
	case last < 0:
	case s.Steps[last].Op >= WaitRecvs:
		s.Steps[last].Op = Wait
	default:
		s.add(Wait, 0, Span{}, Span{})
	}
}
