package kv_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/tcp"
	"github.com/rankwire/rankwire/transport/transporttest"
)

// A proxy stands in every TCP connection of a fleet, on loopback.
type proxy struct {
	// inspect, if set, sees each read before it is passed on. It may block, or
	// change the bytes.
	inspect atomic.Pointer[func([]byte)]

	mu    sync.Mutex
	conns []net.Conn // two for each link
}

// newProxy returns the proxy, and what puts a fleet of n ranks behind it.
func newProxy(t *testing.T, n int) (*proxy, func(*endpoint.Config)) {
	p := &proxy{}
	t.Cleanup(p.drop)
	links := transporttest.OpenAll(t, n, func(ctx context.Context, m transport.Meeting) (*tcp.Transport, error) {
		return tcp.Open(ctx, m, tcp.Config{Secret: bytes.Repeat([]byte("k"), 32), Loopback: true, Dial: p.dial})
	})
	return p, func(cfg *endpoint.Config) {
		cfg.Nodes = nil
		for peer := range cfg.Routes {
			if peer != cfg.Rank {
				cfg.Routes[peer] = links[cfg.Rank]
			}
		}
	}
}

func (p *proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	far, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	caller := must(net.Dial("tcp", listener.Addr().String()))
	near := must(listener.Accept())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, near, far)
	go p.pump(near, far)
	go p.pump(far, near)
	return caller, nil
}

func (p *proxy) pump(dst, src net.Conn) {
	_, _ = io.Copy(inspected{p, dst}, src) // either way the link is over
	_ = dst.(*net.TCPConn).CloseWrite()
}

type inspected struct {
	proxy *proxy
	dst   io.Writer
}

func (w inspected) Write(data []byte) (int, error) {
	if inspect := w.proxy.inspect.Load(); inspect != nil {
		(*inspect)(data)
	}
	return w.dst.Write(data)
}

// holdAt stops each connection at the first read that contains text. The channel
// is closed when one has stopped.
func (p *proxy) holdAt(t *testing.T, text string) (held <-chan struct{}, release func()) {
	reached, gate := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	p.inspect.Store(new(func(data []byte) {
		if bytes.Contains(data, []byte(text)) {
			reach()
			<-gate
		}
	}))
	return reached, release
}

func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		c.Close()
	}
}

func (p *proxy) connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns) / 2
}
