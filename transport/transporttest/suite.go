// Package transporttest tests implementations of [transport.Transport], and
// the code above them.
//
// [Run] is the conformance suite that every transport passes. [NewMeetings] and
// [OpenAll] bring the ranks of a job together inside one process. [FailAt]
// breaks a link at a chosen operation, so that a test can try a failure at
// every step of a protocol.
package transporttest

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/transport"
)

// Factory describes the transport under test.
type Factory struct {
	// Open returns the transport of each rank of a new job. The suite closes
	// each of them once.
	Open func(t testing.TB, ranks int) []transport.Transport

	// DetectsClose says that a peer's Close is reported through Broken.
	DetectsClose bool

	// Allocates excuses a transport whose library allocates for each message.
	Allocates bool
}

// Run checks the contract of [transport.Transport], in subtests of t. It also checks
// those of [transport.Direct], [transport.Queue] and [transport.Sleeper], if the transport is one.
func Run(t *testing.T, f Factory) {
	sample := f.start(t, 2)[0].tr
	if _, ok := sample.(transport.Direct); ok {
		t.Run("Direct", f.direct)
	}
	if _, ok := sample.(transport.Queue); ok {
		t.Run("Queue", f.queue)
	}
	if _, ok := sample.(transport.Sleeper); ok {
		t.Run("Sleeper", f.sleeper)
	}
	if traits := transport.TraitsOf(sample); traits.EagerLimit > transport.MaxPayload || traits.Latency <= 0 || traits.PerKilobyte <= 0 {
		t.Errorf("the traits %+v have an eager limit above MaxPayload, or lack a cost", traits)
	}
	t.Run("Sizes", func(t *testing.T) { sizes(f.start(t, 2), false) })
	t.Run("Windows", func(t *testing.T) { sizes(f.start(t, 2), true) })
	t.Run("AllPairsAtOnce", f.allPairs)
	t.Run("FirstFrameNeedsNoFlush", f.firstFrame)
	t.Run("RepliesFromTheSink", f.replies)
	t.Run("BackPressure", func(t *testing.T) { f.backPressure(t, 1000) })
	t.Run("BackPressureOnLargeFrames", func(t *testing.T) { f.backPressure(t, transport.MaxPayload) })
	t.Run("Bell", f.bell)
	t.Run("DataOutlivesClose", f.closing)
	if !f.Allocates {
		t.Run("NoAllocation", f.allocation)
	}
}

// Exchange sends frames of the given sizes over every link of a new job at
// once, and checks what arrives. It leaves the transports open.
func Exchange(t testing.TB, all []transport.Transport, sizes ...int) {
	together(newDrivers(t, all), func(d *driver) {
		d.windows = d.rank%2 == 0
		for to := range all {
			if to != d.rank {
				d.post(to, sizes...)
			}
		}
		for from := range all {
			if from != d.rank {
				d.finish(from, len(sizes))
			}
		}
	})
}

// AwaitBroken sends a frame from tr, a rank of a new job of the given size, to
// a peer that never answers. It returns the cause that Broken reports.
func AwaitBroken(t testing.TB, tr transport.Transport, size, peer int) error {
	d := newDrivers(t, slices.Repeat([]transport.Transport{tr}, size))[0]
	d.mayBreak = true
	d.post(peer, 8)
	d.until("Broken", func() bool { return d.peers[peer].broken != nil })
	return d.peers[peer].broken
}

func (f Factory) start(t testing.TB, ranks int) []*driver {
	drivers := newDrivers(t, f.Open(t, ranks))
	t.Cleanup(func() {
		for _, d := range drivers {
			d.close()
		}
	})
	return drivers
}

func (d *driver) close() {
	if d.tr == nil {
		return
	}
	if err := d.tr.Close(); err != nil {
		d.failf("Close: %v", err)
	}
	d.tr = nil
}

// connected returns two ranks whose links are open and have carried one frame.
func (f Factory) connected(t testing.TB) (a, b *driver) {
	pair := f.start(t, 2)
	together(pair, func(d *driver) {
		d.post(1-d.rank, 1)
		d.finish(1-d.rank, 1)
	})
	return pair[0], pair[1]
}

func sizes(pair []*driver, windows bool) {
	var list []int
	for n := range 130 {
		list = append(list, n)
	}
	for n := 256; n < transport.MaxPayload; n *= 2 {
		list = append(list, n-33, n-32, n-1, 0, n, n+1)
	}
	list = append(list, transport.MaxPayload, transport.MaxPayload-1, 0)
	together(pair, func(d *driver) {
		d.windows = windows
		d.post(1-d.rank, list...)
		d.finish(1-d.rank, len(list))
	})
}

func (f Factory) allPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, ranks := range []int{1, 2, 2, 2, 3, 7} {
		list := make([]int, 60)
		for i := range list {
			list[i] = random.IntN(1 << random.IntN(18))
		}
		var all []transport.Transport
		for _, d := range f.start(t, ranks) {
			all = append(all, d.tr)
		}
		Exchange(t, all, list...)
	}
}

func (f Factory) firstFrame(t *testing.T) {
	a, b := f.connected(t)
	for round := range 3 {
		a.post(1, 8)
		a.push(1)
		b.finish(0, 2+round)
		a.until("Flush", a.drained)
	}
}

func (f Factory) replies(t *testing.T) {
	const volleys = 500
	together(f.start(t, 2), func(d *driver) {
		d.onFrame = func(from int) {
			if n := len(d.peers[from].queue); n < volleys {
				d.post(from, []int{8, 0, 3000, 8, 70000}[n%5])
				d.push(from)
				d.flushed = d.tr.Flush()
			}
		}
		if d.rank == 0 {
			d.post(1, 8)
		}
		d.finish(1-d.rank, volleys)
	})
}

// backPressure floods a rank that does not poll.
func (f Factory) backPressure(t *testing.T, size int) {
	const bound = 64 << 20 // generous, because it includes the kernel's buffers
	pair := f.start(t, 3)
	sender, link := pair[0], &pair[0].peers[1]
	sender.post(1, slices.Repeat([]int{size}, bound/size)...)
	if sender.within(100*time.Millisecond, func() bool { return link.sent == len(link.queue) }) {
		t.Fatalf("took %d bytes for a rank that never polled", link.sent*size)
	}

	sender.post(2, 8) // a full link does not hold up another
	together([]*driver{sender, pair[2]}, func(d *driver) {
		if d != sender {
			d.until("a frame", func() bool { return d.peers[0].received == 1 })
			d.post(0, 8)
			d.finish(0, 1)
			return
		}
		d.until("a reply", func() bool { return d.peers[2].received == 1 })
	})

	link.queue = link.queue[:min(link.sent+10, len(link.queue))]
	frames := []int{0, len(link.queue)}
	together(pair[:2], func(d *driver) { d.finish(1-d.rank, frames[d.rank]) })
}

func (f Factory) bell(t *testing.T) {
	a, b := f.connected(t)
	for round := range 20 {
		bell := make(chan struct{}, 1)
		b.tr.Arm(b.bell) // the later Arm wins
		b.tr.Arm(bell)
		b.step()
		a.post(1, 8)
		a.until("Flush", a.drained)
		select {
		case <-bell:
		case <-time.After(patience):
			t.Fatal("a frame did not ring the bell")
		}
		b.finish(0, 2+round)
	}
	b.tr.Arm(make(chan struct{})) // nobody listens, and nothing may block
	a.post(1, 8)
	a.until("Flush", a.drained)
	b.finish(0, 22)
}

func (f Factory) closing(t *testing.T) {
	a, b := f.connected(t)
	b.mayBreak = true
	b.post(0, 100) // never read, which must not cost a its own frames
	b.until("Flush", b.drained)
	list := slices.Repeat([]int{3000, 8, 200000}, 8)
	a.post(1, list...)
	together([]*driver{a, b}, func(d *driver) {
		if d == b {
			d.until("frames", func() bool { return d.peers[0].received == 1+len(list) })
			return
		}
		d.tr = deaf{d.tr}
		d.until("Flush", d.drained)
		d.close()
	})
	if !f.DetectsClose {
		return
	}
	b.until("Broken", func() bool { return b.peers[0].broken != nil })
	b.post(0, slices.Repeat([]int{transport.MaxPayload, 8}, 40)...)
	b.step()
	if !b.drained() {
		t.Error("frames to a broken peer were not discarded")
	}
	b.step() // would report Broken again
}

// deaf is a rank that no longer polls.
type deaf struct{ transport.Transport }

func (deaf) Poll(transport.Sink) bool { return false }

func (f Factory) allocation(t *testing.T) {
	a, b := f.connected(t)
	a.windows = true
	const rounds = 100
	list := []int{8, 0, 1000, 100000}
	a.post(1, slices.Repeat(list, 2*rounds)...)
	b.post(0, slices.Repeat(list, 2*rounds)...)
	total, deadline := 1, time.Now().Add(patience)
	round := func() {
		total += len(list)
		a.peers[1].queue, b.peers[0].queue = a.peers[1].queue[:total], b.peers[0].queue[:total]
		for (a.peers[1].received < total || b.peers[0].received < total) && !t.Failed() {
			if !a.step() && !b.step() {
				runtime.Gosched()
			}
			if time.Now().After(deadline) {
				t.Fatal("frames did not arrive")
			}
		}
	}
	if n := testing.AllocsPerRun(rounds, round); n > 0 {
		t.Errorf("%v allocations for %d frames", n, 2*len(list))
	}
}
