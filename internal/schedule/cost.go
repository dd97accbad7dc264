package schedule

// Link is the cost of messages, in picoseconds. Costs are integers so that ranks
// on different processors make the same choice.
type Link struct {
	Latency  int64 // of a round
	Overhead int64 // of sending or of receiving one message
	PerByte  int64
	// Eager is the largest message that needs no handshake, which costs Handshake.
	Eager, Handshake int64
	// Shared links join ranks that share memory. Their queues take messages of up to
	// queueBytes. Above Eager the receivers can do the copying, so one sender serves many at once.
	Shared bool
	// Crowded ranks take turns on the cores: what counts is the work of all of
	// them, not the longest path.
	Crowded bool
}

// fans reports whether a rank had better let n others copy from it than fill all their queues.
func (l *Link) fans(n int) bool { return l.Shared && (n >= 5 || n >= 3 && !l.Crowded) }

// The costs of local steps, in picoseconds.
const (
	CombinePerByte = 15
	CopyPerByte    = 25
	PerStep        = 8_000
)

// queueBytes is about the size of the queue between two ranks of a host.
const queueBytes = 256 << 10

// load is a problem as far as its cost goes.
type load struct {
	top     *Topology // nil within a phase of a layered algorithm
	link    *Link
	size    int
	bytes   int64 // of Shape.Count elements
	ordered bool
}

func (l load) of(bytes int64) load {
	l.bytes = bytes
	return l
}

// message is the time for which one message occupies its receiver.
func (l load) message(bytes, perByte int64) int64 {
	cost := l.link.Overhead + bytes*(l.link.PerByte+perByte)
	if bytes > max(l.link.Eager, queueBytes) && l.link.Shared {
		cost += l.link.Handshake // a system call
	}
	return cost
}

// delay is the wait in a round of messages of some size.
func (l load) delay(bytes int64) int64 {
	if bytes > l.link.Eager && !l.link.Shared {
		return l.link.Latency + l.link.Handshake
	}
	return l.link.Latency
}

// round is the cost of every rank sending and receiving n messages.
func (l load) round(n int, bytes, perByte int64) int64 {
	return l.delay(bytes) + int64(n)*(l.link.Overhead+l.message(bytes, perByte))
}

// levels sums a cost over the rounds of a circulant algorithm or the levels of a
// tree. Each has n messages for a rank, which carry some blocks between them.
func (l load) levels(radix int, cost func(step, n int, blocks int64) int64) (sum int64) {
	for step := 1; step < l.size; step *= radix {
		span := min(step*radix, l.size)
		sum += cost(step, (span-1)/step, int64(span-step))
	}
	return sum
}

// fan is the cost of a tree level in which each parent has n children.
func (l load) fan(step, n int, bytes, perByte int64, outward bool) int64 {
	one := l.message(bytes, perByte)
	switch {
	case l.link.Crowded: // a leaf's way up and its way down share one turn on its core
		work := (l.link.Overhead + one) * int64(n) / int64((n+1)*step)
		if !outward { // one core takes in all the data; say that each has two ranks
			work = max(work, int64(n)*(one-l.link.Overhead)/2)
		}
		return l.delay(bytes)*3/5 + work
	case outward && l.link.fans(n) && bytes > l.link.Eager:
		return l.delay(bytes) + int64(n+1)*l.link.Overhead + l.link.Handshake + bytes*l.link.PerByte
	}
	return l.delay(bytes) + l.link.Overhead + int64(n)*one
}

func disseminationCost(l load, radix int) int64 {
	return l.levels(radix, func(_, n int, _ int64) int64 { return l.round(n, 0, 0) })
}

func treeBcastCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, _ int64) int64 { return l.fan(step, n, l.bytes, 0, true) })
}

func treeReduceCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, _ int64) int64 {
		return l.fan(step, n, l.bytes, CombinePerByte, false) + l.serial(n, l.bytes)
	})
}

// serial is what n handshakes cost beyond one, when each receive starts only
// after the last has ended.
func (l load) serial(n int, bytes int64) int64 {
	return int64(n-1) * (l.delay(bytes) - l.link.Latency)
}

func treeAllreduceCost(l load, radix int) int64 {
	return treeReduceCost(l, radix) + treeBcastCost(l, radix)
}

func treeGatherCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, blocks int64) int64 {
		return l.fan(step, n, l.bytes*blocks/int64(n), 0, false)
	})
}

func treeScatterCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, blocks int64) int64 {
		return l.fan(step, n, l.bytes*blocks/int64(n), 0, true)
	})
}

func treeAllgatherCost(l load, radix int) int64 {
	return treeGatherCost(l, radix) + treeBcastCost(l.of(l.bytes*int64(l.size)), radix)
}

func orderedReduceScatterCost(l load, radix int) int64 {
	return treeReduceCost(l.of(l.bytes*int64(l.size)), radix) + treeScatterCost(l, radix)
}

// passedOn is what a circulant round adds if its messages hold the blocks of several ranks. Those have
// made a stop in memory, and large ones have left the caches meanwhile.
func (l load) passedOn(step int, blocks int64) int64 {
	if step == 1 || !l.link.Shared || l.bytes*blocks <= queueBytes {
		return 0
	}
	return l.bytes * blocks * CopyPerByte
}

func allgatherCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, blocks int64) int64 {
		return l.round(n, l.bytes*blocks/int64(n), 0) + l.passedOn(step, blocks)
	})
}

func reduceScatterCost(l load, radix int) int64 {
	return l.levels(radix, func(step, n int, blocks int64) int64 {
		bytes := l.bytes * blocks / int64(n)
		return l.round(n, bytes, CombinePerByte) + l.serial(n, bytes) + l.passedOn(step, blocks)
	})
}

// split is the load with its buffer cut into a block per rank.
func (l load) split() load { return l.of((l.bytes + int64(l.size) - 1) / int64(l.size)) }

func splitAllreduceCost(l load, radix int) int64 {
	return reduceScatterCost(l.split(), radix) + allgatherCost(l.split(), radix)
}

func splitReduceCost(l load, radix int) int64 {
	return reduceScatterCost(l.split(), radix) + treeGatherCost(l.split(), radix)
}

func splitBcastCost(l load, radix int) int64 {
	return treeScatterCost(l.split(), radix) + allgatherCost(l.split(), radix)
}

func butterflyCost(l load, radix int) (sum int64) {
	core := l
	core.size = butterflyCore(l.size, radix)
	if core.size < l.size {
		sum = l.fan(1, 1, l.bytes, CombinePerByte, false) + l.fan(1, 1, l.bytes, 0, true)
	}
	return sum + core.levels(radix, func(_, n int, _ int64) int64 { return l.round(n, l.bytes, CombinePerByte) })
}

func directAlltoallCost(l load, _ int) int64 { return l.round(l.size-1, l.bytes, 0) }

func bruckCost(l load, radix int) int64 {
	return l.levels(radix, func(_, n int, _ int64) int64 {
		moved := int64(l.size * n / (n + 1))
		return l.round(n, l.bytes*moved/int64(n), 0) + 2*moved*(PerStep+l.bytes*CopyPerByte)
	})
}

// near and far are the cost of a phase within hosts and between them.
func (l load) near(kind Kind, bytes int64) int64 {
	_, cost := cheapest(kind, load{link: &l.top.near, size: l.top.widest, bytes: bytes})
	return cost
}

func (l load) far(kind Kind, link *Link, bytes int64) int64 {
	_, cost := cheapest(kind, load{link: link, size: len(l.top.hosts), bytes: bytes})
	return cost
}

func leaderBcastCost(l load, _ int) int64 {
	return l.far(Bcast, &l.top.far, l.bytes) + l.near(Bcast, l.bytes)
}

func leaderReduceCost(l load, _ int) int64 {
	return l.near(Reduce, l.bytes) + l.far(Reduce, &l.top.far, l.bytes)
}

func leaderAllreduceCost(l load, _ int) int64 {
	return l.near(Reduce, l.bytes) + l.far(Allreduce, &l.top.far, l.bytes) + l.near(Bcast, l.bytes)
}

func stripedAllreduceCost(l load, _ int) int64 {
	part := l.bytes / int64(l.top.widest)
	return l.near(ReduceScatter, part) + l.far(Allreduce, &l.top.flat, part) + l.near(Allgather, part)
}

func leaderAllgatherCost(l load, _ int) int64 {
	return l.near(Gather, l.bytes) + l.far(Allgather, &l.top.far, l.bytes*int64(l.top.widest)) +
		l.near(Bcast, l.bytes*int64(l.size))
}
