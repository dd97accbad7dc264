package rendezvous

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/netif"
)

// A dialer opens the sockets of one NATS connection, and remembers the latest.
type dialer struct {
	aborted context.Context
	abort   context.CancelFunc // closes every socket

	mu       sync.Mutex
	socket   *net.TCPConn
	greeting time.Duration // if set, how long a server may take to speak first
	silence  bool          // one did not
}

func newDialer() *dialer {
	d := &dialer{}
	d.aborted, d.abort = context.WithCancel(context.Background())
	context.AfterFunc(d.aborted, func() {
		if socket := d.latest(); socket != nil {
			socket.Close()
		}
	})
	return d
}

// dialTimeout limits the wait for one address, of which a cluster has several.
const dialTimeout = 5 * time.Second

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.aborted, dialTimeout)
	defer cancel()
	conn, err := netif.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	socket := conn.(*net.TCPConn)
	d.mu.Lock()
	d.socket = socket
	greeting := d.greeting
	d.mu.Unlock()
	err = d.aborted.Err()
	if err == nil && greeting > 0 {
		err = d.awaitGreeting(socket, greeting)
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// awaitGreeting waits for the server's first bytes, and leaves them unread. If they are
// an error it returns that, since the library would discard the text.
func (d *dialer) awaitGreeting(socket *net.TCPConn, limit time.Duration) error {
	raw, err := socket.SyscallConn()
	if err = cmp.Or(err, socket.SetReadDeadline(time.Now().Add(limit))); err != nil {
		return err
	}
	var greeting string
	err = raw.Read(func(fd uintptr) bool {
		buf := make([]byte, 128)
		n, _, err := syscall.Recvfrom(int(fd), buf, syscall.MSG_PEEK)
		greeting = string(buf[:max(n, 0)])
		return !errors.Is(err, syscall.EAGAIN)
	})
	if text, refused := strings.CutPrefix(greeting, "-ERR "); refused {
		return fmt.Errorf("the server says %q", strings.Trim(text, "'\r\n"))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silence = d.silence || timedOut(err)
	return cmp.Or(err, socket.SetReadDeadline(time.Time{}))
}

func (d *dialer) metSilence() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.silence
}

// connected lifts the limit on the greeting, which is only for the first connection.
func (d *dialer) connected() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.greeting = 0
}

func (d *dialer) latest() *net.TCPConn {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.socket
}

// socketOf returns the socket under a connection, or nil if Dial did not open one.
func socketOf(conn *nats.Conn) *net.TCPConn {
	if d, ok := conn.Opts.CustomDialer.(*dialer); ok {
		return d.latest()
	}
	return nil
}

// LocalAddress returns this host's address on the route to the server. It is not
// valid for a connection within the process.
func LocalAddress(conn *nats.Conn) netip.Addr {
	local, _ := netip.ParseAddrPort(conn.LocalAddr())
	return local.Addr()
}
