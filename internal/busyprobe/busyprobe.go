// Package busyprobe tells a process that is too busy to send heartbeats from one
// that is frozen.
//
// Go's scheduler has no priorities. Behind thousands of computing goroutines, the
// one that sends heartbeats waits minutes for its turn. A [Responder] therefore
// answers from a thread that the scheduler does not manage. Such a thread can only
// make system calls, so it cannot use the NATS connection, and has a UDP socket of
// its own. It answers only while the process is using CPU time and its goroutines are
// kept waiting. A process that is stopped or stuck does not answer, and nor does one
// that could send heartbeats and is cut off.
package busyprobe

import (
	"net"
	"net/netip"
	"sync"
)

// tokenSize is the length of a query, and of the answer that repeats it.
const tokenSize = 16

// Target says how to ask a responder. The zero value stands for a process that has none.
type Target struct {
	Address string `msgpack:"address,omitempty"`
	Token   []byte `msgpack:"token,omitempty"` // other datagrams are ignored
}

// Asker queries responders. Its zero value is ready, and opens a socket on first use.
type Asker struct {
	mu     sync.Mutex
	conn   *net.UDPConn
	closed bool
	busy   map[[tokenSize]byte]bool // who has been asked, and whether they have answered
}

// Busy reports whether the target has answered since the last call, and asks it
// again. A busy process answers from the second query on, so call it at intervals.
// local is this host's address on the route to the target.
func (a *Asker) Busy(local netip.Addr, target Target) bool {
	to, err := netip.ParseAddrPort(target.Address)
	if err != nil || len(target.Token) != tokenSize {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn == nil && !a.open(local) {
		return false
	}
	token := [tokenSize]byte(target.Token)
	answered := a.busy[token]
	a.busy[token] = false
	if to.Addr().IsLinkLocalUnicast() {
		to = netip.AddrPortFrom(to.Addr().WithZone(local.Zone()), to.Port())
	}
	_, _ = a.conn.WriteToUDPAddrPort(target.Token, to) // an unreachable process counts as not busy
	return answered
}

func (a *Asker) open(local netip.Addr) bool {
	if a.closed {
		return false
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(local, 0)))
	if err != nil {
		return false
	}
	a.conn, a.busy = conn, map[[tokenSize]byte]bool{}
	go a.collect()
	return true
}

func (a *Asker) collect() {
	for {
		var token [tokenSize]byte
		if _, err := a.conn.Read(token[:]); err != nil {
			return
		}
		a.mu.Lock()
		if _, asked := a.busy[token]; asked {
			a.busy[token] = true
		}
		a.mu.Unlock()
	}
}

// Close releases the socket.
func (a *Asker) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.conn != nil {
		a.conn.Close()
	}
}
