package nats

import (
	"time"

	"github.com/rankwire/rankwire/transport"
)

// Traits implements [transport.Described]. A waiting call does not spin, because
// the connection's reader needs the processor.
func (*Transport) Traits() transport.Traits {
	return transport.Traits{
		EagerLimit: 256 << 10, Buffered: true,
		Latency: 60 * time.Microsecond, Overhead: 10 * time.Microsecond, Handshake: 120 * time.Microsecond, PerKilobyte: 1500 * time.Nanosecond,
	}
}
