package tcp

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/transport/internal/stream"
)

// outcome is a finished attempt to connect with a peer.
type outcome struct {
	peer   int
	socket *socket
	pipe   pipe
	err    error
}

// connector sets connections up in the background. Each peer is settled once,
// with a connection or an error, whichever end dialled.
type connector struct {
	cfg         Config
	rank        int
	addresses   [][]string // by rank
	key         stream.Key
	certificate func() (tls.Certificate, error)
	listener    net.Listener
	bell        *stream.Bell

	ctx     context.Context // ends at close
	cancel  context.CancelFunc
	running sync.WaitGroup
	hasNews atomic.Bool

	mu       sync.Mutex
	settled  []bool
	dialling map[int]context.CancelFunc
	outcomes []outcome
	unproven []net.Conn // accepted and not yet proven, oldest first
}

func newConnector(cfg Config, rank int, addresses [][]string, key stream.Key, listener net.Listener, bell *stream.Bell) *connector {
	c := &connector{
		cfg: cfg, rank: rank, addresses: addresses, key: key, listener: listener, bell: bell,
		settled: make([]bool, len(addresses)), dialling: map[int]context.CancelFunc{},
	}
	c.certificate = sync.OnceValues(func() (tls.Certificate, error) { return certificate(key, rank) })
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.running.Go(c.accept)
	return c
}

// withTimeout bounds one attempt to connect, or to answer.
func (c *connector) withTimeout() (context.Context, context.CancelFunc) {
	return runclock.WithExtensibleTimeout(c.ctx, c.cfg.Timeout, c.cfg.Extend)
}

// request starts to connect with a peer, unless that has already begun.
func (c *connector) request(peer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled[peer] || c.dialling[peer] != nil {
		return
	}
	ctx, cancel := c.withTimeout()
	c.dialling[peer] = cancel
	c.running.Go(func() {
		defer cancel()
		c.giveUp(peer, c.dial(ctx, peer))
	})
}

// settle reports whether the caller is the first to decide a peer's outcome,
// which it must then publish.
func (c *connector) settle(peer int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled[peer] {
		return false
	}
	c.settled[peer] = true
	if cancel := c.dialling[peer]; cancel != nil {
		cancel()
	}
	return true
}

// giveUp fails a peer, unless it is settled.
func (c *connector) giveUp(peer int, cause error) {
	if c.settle(peer) {
		c.publish(outcome{peer: peer, err: cause})
	}
}

func (c *connector) publish(o outcome) {
	c.mu.Lock()
	c.outcomes = append(c.outcomes, o)
	c.hasNews.Store(true)
	c.mu.Unlock()
	c.bell.Ring()
}

// news returns the outcomes published since the last call.
func (c *connector) news() []outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	outcomes := c.outcomes
	c.outcomes = nil
	c.hasNews.Store(false)
	return outcomes
}

func (c *connector) close() error {
	c.cancel()
	err := c.listener.Close()
	c.running.Wait()
	for _, o := range c.news() {
		if o.socket != nil {
			o.socket.close()
		}
	}
	return err
}
