package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/transport"
)

// profile is how the engine treats a kind of transport.
type profile struct {
	// eager is the largest message that is sent before its receive is known.
	eager int
	// stream links hold bytes back, and have frames in flight that no poll sees.
	stream bool
	// spin is how long a waiter polls before it sleeps.
	spin time.Duration
	cost schedule.Link
}

const microsecond = 1_000_000 // in picoseconds

func profileOf(name string) profile {
	switch name {
	case "shm", "inproc":
		return profile{eager: 16 << 10, spin: 2 * time.Millisecond, cost: schedule.Link{
			Latency: microsecond / 8, Overhead: microsecond / 40, PerByte: 80, Eager: 16 << 10, Handshake: 2 * microsecond, Shared: true,
		}}
	case "nats": // its reader needs the processor that a spinner would hold
		return profile{eager: 256 << 10, stream: true, cost: schedule.Link{
			Latency: 60 * microsecond, Overhead: 10 * microsecond, PerByte: 1500, Eager: 256 << 10, Handshake: 120 * microsecond,
		}}
	}
	return profile{eager: transport.MaxPayload, stream: true, spin: 2 * time.Millisecond, cost: schedule.Link{
		Latency: 15 * microsecond, Overhead: 4 * microsecond, PerByte: 400, Eager: transport.MaxPayload, Handshake: 30 * microsecond,
	}}
}

// mappedEager replaces the eager limit for a shared buffer, which costs no system
// call to read in place.
const mappedEager = 4 << 10

// pace is how a rank waits.
type pace struct {
	polls                     int           // before the first look at a clock
	greedy                    time.Duration // of polling that keeps the core
	spin                      time.Duration // of polling in all
	snatchPolls, snatchYields int
	goroutines                bool // peers are goroutines, which need this thread
}

func paceOf(links []transport.Transport, crowded bool) pace {
	p := pace{polls: 128, greedy: 16 * time.Microsecond, spin: time.Hour}
	for _, link := range links {
		of := profileOf(link.Name())
		p.spin = min(p.spin, of.spin)
		p.goroutines = p.goroutines || link.Name() == "inproc"
		if of.stream {
			p.polls = 4
		}
	}
	if len(links) == 0 {
		p.spin = 0
	}
	if crowded || p.spin == 0 {
		p.polls, p.greedy = 0, 0
	}
	if !crowded {
		p.snatchPolls = snatchPolls
	} else if !p.goroutines {
		p.snatchYields = snatchYields
	}
	return p
}

// topology describes a group for the choice of algorithms. All its members reach
// the same description, apart from their own place in it.
func (e *Engine) topology(g *Group) *schedule.Topology {
	nodes := make([]int, len(g.members))
	near, far := profileOf("shm").cost, profileOf("tcp").cost
	for i, rank := range g.members {
		nodes[i] = rank
		if e.Nodes != nil {
			nodes[i] = e.Nodes[rank]
		}
		if link := e.Routes[rank]; link != nil && link.Name() == "nats" {
			far = profileOf("nats").cost
		}
	}
	if e.Crowded {
		near.Crowded, far.Crowded = true, true
		near.Latency = 3 * microsecond / 2 // a context switch
		near.Overhead *= 2                 // after which the caches are cold
		far.Latency /= 8                   // other ranks use the core while a message travels
	}
	return schedule.NewTopology(g.me, nodes, near, far)
}
