package rendezvous

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/runclock"
)

const (
	connectTimeout = 30 * time.Second // hundreds of ranks may start at once on busy CPUs

	// greetingTimeout is how long a server may stay silent before Dial tries
	// whether it expects the client to begin TLS.
	greetingTimeout = time.Second
)

// Dial connects to the server, and returns as soon as ctx ends. Unless the server
// is embedded, Dial keeps trying until then, because a scheduler may start ranks
// before their server, and the connection moves to another server of the cluster
// when one is lost.
func (s Server) Dial(ctx context.Context, secret string) (*nats.Conn, error) {
	address, options, err := s.options(secret)
	if err != nil {
		return nil, err
	}
	var last error // of the latest attempt that ran to its end
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := s.negotiate(ctx, address, options)
		if err == nil {
			return conn, nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !s.worthRetrying(err) || !runclock.Sleep(ctx, pause/2+rand.N(pause)) {
			return nil, s.dialError(ctx, last)
		}
	}
}

// negotiate makes one attempt. A server with handshake_first says nothing until the
// client begins TLS, and only its silence tells it from the usual kind.
func (s Server) negotiate(ctx context.Context, address string, options []nats.Option) (*nats.Conn, error) {
	known := s.Embedded || strings.HasPrefix(s.URL, PinnedScheme) || strings.HasPrefix(s.URL, "ws") // a WebSocket client speaks first
	if known {
		return connect(ctx, address, options, newDialer())
	}
	impatient := newDialer()
	impatient.greeting = greetingTimeout
	conn, err := connect(ctx, address, options, impatient)
	if !impatient.metSilence() || err == nil || ctx.Err() != nil {
		return conn, err
	}
	conn, err = connect(ctx, address, append(slices.Clip(options), nats.TLSHandshakeFirst()), newDialer())
	if _, greeted := errors.AsType[tls.RecordHeaderError](err); greeted { // it was only slow
		return connect(ctx, address, options, newDialer())
	}
	return conn, err
}

// connect is nats.Connect with a context, which that library lacks.
func connect(ctx context.Context, address string, options []nats.Option, d *dialer) (*nats.Conn, error) {
	type attempt struct {
		conn *nats.Conn
		err  error
	}
	done := make(chan attempt)
	go func() {
		conn, err := nats.Connect(address, append([]nats.Option{nats.Timeout(connectTimeout), nats.SetCustomDialer(d)}, options...)...)
		d.connected()
		select {
		case done <- attempt{conn, err}:
		case <-d.aborted.Done():
			conn.Close() // nil is allowed
		}
	}()
	select {
	case a := <-done:
		return a.conn, a.err
	case <-ctx.Done():
		d.abort()
		return nil, errNoAnswer
	}
}

var errNoAnswer = errors.New("no answer")

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// worthRetrying reports whether the network, or a server that is stopped or not up
// yet, can explain err. The library's and the server's time limits also expire when
// this process was stopped.
func (s Server) worthRetrying(err error) bool {
	if timedOut(err) || mentions(err, "authentication timeout") {
		return true
	}
	if s.Embedded {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// mentions finds a server's refusal, which the library passes on only as text while connecting.
func mentions(err error, text string) bool {
	return strings.Contains(strings.ToLower(err.Error()), text)
}

const raiseLimit = "raise max_connections of the server or the account; a job needs one connection for each rank and one for its launcher"

// refusedAtOnce reports whether a server sent an error in place of its TLS handshake.
// The library discards the text.
func refusedAtOnce(err error) bool {
	record, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS && string(record.RecordHeader[:]) == "-ERR "
}

func (s Server) dialError(ctx context.Context, err error) error {
	_, quotesURL := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case quotesURL: // which may hold a password
		err = errors.New("not a valid URL")
	case untrusted && strings.HasPrefix(s.URL, PinnedScheme):
		err = errors.New("the server does not have this job's secret")
	case mentions(err, "connections exceeded"):
		err = fmt.Errorf("%w: %s", err, raiseLimit)
	case refusedAtOnce(err):
		err = fmt.Errorf("the server refused the connection before any login, as it does when it is full: %s (%w)", raiseLimit, err)
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: %w", err, context.Cause(ctx))
	}
	return fmt.Errorf("connect to NATS at %s: %w", s.redacted(), err)
}
