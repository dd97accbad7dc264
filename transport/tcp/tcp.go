// Package tcp carries frames between ranks over TCP.
//
// Each rank listens on one port. Two ranks connect when one first sends to the
// other, so connections grow with the pairs that talk. The sender tries all of
// its peer's addresses, and keeps the first on which both ends prove that they
// hold the job's secret. A link that leaves the host then runs TLS 1.3.
//
// Goroutines only set connections up. After that the caller moves the data
// itself, with non-blocking system calls: small frames travel together, and
// large ones go straight from the sender's memory to the receiver's.
package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/rankwire/rankwire/internal/netif"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/stream"
)

// Config says how a rank listens and connects. Only Secret is required.
type Config struct {
	// Secret is the same on all ranks of the job. It is never sent.
	Secret []byte

	// Loopback says that the job is on one host. The rank then listens on
	// loopback only.
	Loopback bool

	// Via is the local address of the route to the rendezvous. Peers try it
	// before the host's other addresses.
	Via net.IP

	// Network, if set, lists the only interfaces or subnets at which peers on other
	// hosts reach this rank, in order of preference: "ib0", "ib*" or "10.1.0.0/16".
	Network string

	// Plaintext turns TLS off, for a trusted network, and ForceTLS turns it on
	// even within a host. A link uses TLS if either end wants it.
	Plaintext, ForceTLS bool

	// PortMin and PortMax bound the listening port, inclusive. If both are
	// zero the system chooses.
	PortMin, PortMax int

	// Timeout is how long a peer may take to answer a connection. Zero means
	// two minutes. Open links have no time limit. Time for which this process is
	// stopped does not count.
	Timeout time.Duration

	// Extend, if set, is asked when Timeout has passed, and grants as much again by
	// returning true.
	Extend func() bool

	// Dial replaces the system's dialer. Its connections must be real sockets,
	// which implement [syscall.Conn].
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Transport is one rank's TCP links. It implements [transport.Transport].
type Transport struct {
	connector *connector
	poller    *poller
	bell      stream.Bell

	links  []*link // by peer; nil until used
	open   []*link // connected, and not ended
	used   []*link // sent on since the last Flush, or still holding bytes
	unread []*link // to be read by the next Poll, whatever the poller says
	spare  []*link // swapped with unread
	inbox  []byte  // what was read outside a window
	closed bool
}

// Open starts listening and exchanges addresses. It is collective over m, and
// if one rank cannot listen, all ranks return its reason. It connects to nobody:
// a peer that cannot be reached is reported through [transport.Sink.Broken].
func Open(ctx context.Context, m transport.Meeting, cfg Config) (*Transport, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Minute)
	if cfg.Dial == nil {
		cfg.Dial = netif.Dial
	}
	t := &Transport{links: make([]*link, m.Size())}
	listener, addresses, listenErr := listen(ctx, cfg, m.Rank())
	poller, pollErr := newPoller(&t.bell)
	all, key, err := stream.Meet(ctx, m, "tcp", cfg.Secret, addresses, cmp.Or(listenErr, pollErr))
	if err != nil {
		if listenErr == nil {
			listener.Close()
		}
		if pollErr == nil {
			poller.close()
		}
		return nil, fmt.Errorf("open tcp transport: %w", err)
	}
	t.poller = poller
	t.connector = newConnector(cfg, m.Rank(), all, key, listener, &t.bell)
	return t, nil
}

// Name returns "tcp".
func (t *Transport) Name() string { return "tcp" }

// Arm implements [transport.Transport].
func (t *Transport) Arm(bell chan<- struct{}) {
	t.bell.Arm(bell)
	if len(t.unread) > 0 || t.connector.hasNews.Load() || t.poller.arm() != nil {
		t.bell.Ring()
	}
}

// Disarm implements [transport.Transport].
func (t *Transport) Disarm() {
	t.bell.Disarm()
	t.poller.disarm()
}

// Close implements [transport.Transport].
func (t *Transport) Close() error {
	if t.closed {
		return nil
	}
	t.closed = true
	err := errors.Join(t.connector.close(), t.poller.close())
	for _, l := range t.open {
		l.socket.closeGently()
	}
	t.open = nil
	return err
}

// link returns the link with a peer, which may not be connected yet.
func (t *Transport) link(peer int) *link {
	if t.links[peer] == nil {
		t.links[peer] = &link{peer: peer}
	}
	return t.links[peer]
}

// adopt takes over the connections that have been set up, or have failed.
func (t *Transport) adopt() {
	if !t.connector.hasNews.Load() {
		return
	}
	for _, o := range t.connector.news() {
		l := t.link(o.peer)
		t.revisit(l) // to report the failure, or for bytes that TLS read ahead
		if o.err == nil {
			o.err = t.poller.add(o.socket.fd, o.peer)
			if o.err != nil {
				o.socket.close()
			}
		}
		if o.err != nil {
			l.fail(o.err)
			continue
		}
		l.socket, l.pipe = o.socket, o.pipe
		t.open = append(t.open, l)
		t.write(l, nil)
	}
}
