package rendezvous

import "github.com/nats-io/nats.go"

func (c *Coordinator) HeldGathers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.gathers)
}

// SayHello speaks as rank 0 of 2 in another version of the protocol.
func SayHello(conn *nats.Conn, job Job, protocol int64) {
	p, _ := newChannel(conn, job)
	_ = p.send(toCoordinator, &message{Hello: &hello{Protocol: protocol, Identity: Identity{Size: 2}}})
}

// Pause keeps the coordinator from handling messages.
func (c *Coordinator) Pause() (resume func()) {
	c.mu.Lock()
	return c.mu.Unlock
}
