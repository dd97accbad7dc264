package jobenv

import (
	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/transport"
)

// Hooks are the points at which package ranktest changes how a rank joins.
type Hooks struct {
	Rank *Rank                                         // replaces the environment
	NATS []nats.Option                                 // added when dialling
	Wrap func(transport.Transport) transport.Transport // applied to the TCP or NATS transport
}
