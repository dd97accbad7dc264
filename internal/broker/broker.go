// Package broker embeds the NATS server at which ranks meet. It is the only
// package that links the server, and ranks never import it.
package broker

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Config says where a broker listens.
type Config struct {
	Secret string
	Listen string // host:port, where port 0 picks a free one; empty opens no socket
	TLS    bool
}

// Broker is a running NATS server that admits only holders of the secret.
type Broker struct {
	cfg    Config
	server *server.Server
}

// Start returns once the broker accepts connections.
func Start(cfg Config) (*Broker, error) {
	const loginSeconds = 30 // hundreds of ranks may start at once
	options := &server.Options{
		ServerName:      "rankwire",
		Authorization:   rendezvous.Token(cfg.Secret),
		AuthTimeout:     loginSeconds,
		DontListen:      cfg.Listen == "",
		NoSigs:          true,
		NoLog:           true,
		NoSystemAccount: true,
		MaxConn:         math.MaxInt32, // the default is one too few for the largest job and its launcher
		// Heartbeats decide who is dead: a rank may sit in a debugger for hours.
		WriteDeadline: 24 * time.Hour,
		PingInterval:  time.Hour,
		MaxPingsOut:   24,
	}
	if cfg.Listen != "" {
		host, port, err := net.SplitHostPort(cfg.Listen)
		if err != nil {
			return nil, err
		}
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("listen on %s: %q is not a port", cfg.Listen, port)
		}
		options.Host, options.Port = host, int(number)
		if number == 0 {
			options.Port = server.RANDOM_PORT
		}
	}
	if cfg.TLS {
		config, err := rendezvous.PinnedTLS(cfg.Secret)
		if err != nil {
			return nil, err
		}
		options.TLSConfig, options.TLSTimeout, options.TLSHandshakeFirst = config, loginSeconds, true
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &fatalLog{}
	s.SetLogger(log, false, false)
	s.Start()
	if cause := log.cause.Load(); cause != nil {
		s.Shutdown()
		return nil, errors.New(*cause)
	}
	return &Broker{cfg: cfg, server: s}, nil
}

// Port returns the port that the broker listens on.
func (b *Broker) Port() int { return b.server.Addr().(*net.TCPAddr).Port }

// URL returns the broker's URL for those who reach this machine as host.
func (b *Broker) URL(host string) string {
	scheme := "nats://"
	if b.cfg.TLS {
		scheme = rendezvous.PinnedScheme
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(b.Port()))
}

// InProcess says how to reach the broker from this process, with no socket. It
// never uses TLS: the server gives such a client only 50 ms to begin a
// handshake, and then greets it in plain text.
func (b *Broker) InProcess() rendezvous.Server {
	return rendezvous.Server{URL: "nats://localhost", Embedded: true, Options: []nats.Option{nats.InProcessServer(b.server)}}
}

// Traffic returns how many connections and messages the broker has carried.
func (b *Broker) Traffic() (connections uint64, messages int64, err error) {
	v, err := b.server.Varz(nil)
	if err != nil {
		return 0, 0, err
	}
	return v.TotalConnections, v.InMsgs + v.OutMsgs, nil
}

// Close drops every connection and stops listening.
func (b *Broker) Close() { b.server.Shutdown() }

// fatalLog keeps the one message that the server has no other way to return.
type fatalLog struct{ cause atomic.Pointer[string] }

func (l *fatalLog) Fatalf(format string, v ...any) { l.cause.Store(new(fmt.Sprintf(format, v...))) }
func (*fatalLog) Noticef(string, ...any)           {}
func (*fatalLog) Warnf(string, ...any)             {}
func (*fatalLog) Errorf(string, ...any)            {}
func (*fatalLog) Debugf(string, ...any)            {}
func (*fatalLog) Tracef(string, ...any)            {}
