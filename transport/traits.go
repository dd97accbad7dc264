package transport

import "time"

// Traits are a transport's limits and costs. They must be the same on all ranks,
// because every rank chooses a collective's algorithm from them.
type Traits struct {
	// EagerLimit is the largest message that is sent before its receive is known.
	// It is at most MaxPayload.
	EagerLimit int
	// Buffered says that frames may be held back until Flush, and that an idle
	// Poll costs a system call or more.
	Buffered bool
	// Spin is how long a waiting call should poll before it sleeps.
	Spin time.Duration
	// Goroutines says that the peers run in this process, so a waiting call must
	// yield to Go's scheduler and not to the kernel's.
	Goroutines bool

	// Latency is the time that an empty message takes one way, and Overhead the
	// time for which sending or receiving it occupies a rank.
	Latency, Overhead time.Duration
	// Handshake is the extra time of a message above EagerLimit.
	Handshake time.Duration
	// PerKilobyte is the time that each 1000 bytes add.
	PerKilobyte time.Duration
}

// Described is a [Transport] that declares its [Traits].
type Described interface {
	Traits() Traits
}

// TraitsOf returns what t declares, or else [NetworkTraits]. A transport that wraps
// another should declare the TraitsOf that one.
func TraitsOf(t Transport) Traits {
	if d, ok := t.(Described); ok {
		return d.Traits()
	}
	return NetworkTraits()
}

// NetworkTraits describes TCP on a cluster's network.
func NetworkTraits() Traits {
	return Traits{
		EagerLimit: MaxPayload, Buffered: true, Spin: 2 * time.Millisecond,
		Latency: 15 * time.Microsecond, Overhead: 4 * time.Microsecond, Handshake: 30 * time.Microsecond, PerKilobyte: 400 * time.Nanosecond,
	}
}

// MemoryTraits describes queues in memory that the ranks of a host share.
func MemoryTraits() Traits {
	return Traits{
		EagerLimit: 16 << 10, Spin: 2 * time.Millisecond,
		Latency: 125 * time.Nanosecond, Overhead: 25 * time.Nanosecond, Handshake: 2 * time.Microsecond, PerKilobyte: 80 * time.Nanosecond,
	}
}
