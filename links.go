package rankwire

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/nats"
	"github.com/rankwire/rankwire/transport/shm"
	"github.com/rankwire/rankwire/transport/tcp"
)

// link opens the transports, and fills in the route to each rank.
func (r *Rank) link(ctx context.Context, cfg *endpoint.Config, roster *rendezvous.Roster, given *Config) error {
	self, size, choice := r.env.Rank, r.env.Size, given.transportName(r.env.Options)
	cfg.Routes, r.routes = make([]transport.Transport, size), make([]string, size)
	r.routes[self] = "self"
	if size == 1 {
		return nil
	}
	cfg.Control = r.member

	var near *shm.Transport     // reaches the ranks that share this one's memory
	var far transport.Transport // reaches the rest
	var err error
	if choice == "auto" || choice == "shm" || choice == "shm+own" {
		if near, err = shm.Open(ctx, r.member, shm.Config{Host: r.Host}); err != nil {
			return err
		}
		cfg.Nodes, cfg.FastQueues = near.Nodes(), memory.GoodStrings
	}
	if near == nil || slices.Min(cfg.Nodes) != slices.Max(cfg.Nodes) {
		if given.OpenTransport != nil {
			far, err = given.OpenTransport(ctx, r.member)
		} else if far, err = r.openFar(ctx, roster, near); err == nil && given.Hooks.Wrap != nil {
			far = given.Hooks.Wrap(far)
		}
		if err == nil {
			err = checkTransport(far)
		}
		if err != nil {
			if near != nil {
				near.Close()
			}
			return err
		}
	}
	for peer := range size {
		if peer == self {
			continue
		}
		cfg.Routes[peer] = far
		if near != nil && cfg.Nodes[peer] == cfg.Nodes[self] {
			cfg.Routes[peer] = near
		}
		r.routes[peer] = cfg.Routes[peer].Name()
	}
	if near != nil && !slices.Contains(r.routes, near.Name()) {
		return near.Close() // the endpoint closes only what it uses
	}
	return nil
}

// checkTransport refuses what OpenTransport must not return.
func checkTransport(t transport.Transport) error {
	if t == nil {
		return errors.New("OpenTransport returned neither a transport nor an error")
	}
	if !reflect.ValueOf(t).Comparable() {
		return errors.Join(fmt.Errorf("OpenTransport returned a %T, which == cannot compare; return a pointer", t), t.Close())
	}
	return nil
}

// openFar opens the transport for ranks that share no memory with this one.
func (r *Rank) openFar(ctx context.Context, roster *rendezvous.Roster, near *shm.Transport) (transport.Transport, error) {
	options, job := r.env.Options, r.job()
	// A transport must not give up on a peer that the heartbeats still allow.
	patience := 24 * time.Hour
	if limit := jobenv.Policy(options).HeartbeatTimeout; limit > 0 {
		patience = max(2*limit, 2*time.Minute)
	}
	if near != nil && firstStray(roster.Hosts, near.Nodes()) >= 0 {
		// A rank's memory cannot be opened once it has died. This round fails with that cause.
		if _, err := r.member.Allgather(ctx, "shm-strays", nil); err != nil {
			return nil, err
		}
	}
	switch options.Transport {
	case "nats":
		return nats.Open(ctx, r.member, nats.Config{Conn: r.conn, Prefix: job.Prefix(), Secret: job.Key("data"), Timeout: patience, Extend: r.member.Delayed})
	case "shm":
		nodes := near.Nodes()
		peer := slices.IndexFunc(nodes, func(node int) bool { return node != nodes[r.env.Rank] })
		err := fmt.Errorf("transport shm: rank %d on %s shares no memory with rank %d on %s", r.env.Rank, r.Host, peer, roster.Hosts[peer])
		if reason := near.Reason(); reason != nil {
			err = fmt.Errorf("%w: %w", err, reason)
		}
		return nil, err
	case "auto":
		if firstStray(roster.Hosts, near.Nodes()) == r.env.Rank {
			reason := "they cannot open each other's segments"
			if err := near.Reason(); err != nil {
				reason = err.Error()
			}
			fmt.Fprintf(r.log, "rankwire: some ranks on %s use TCP in place of shared memory: %s\n", r.Host, reason)
		}
	}
	cfg := tcp.Config{
		Secret: job.Key("data"), Plaintext: options.Plaintext, Timeout: patience, Extend: r.member.Delayed,
		Loopback: roster.Local, Network: options.Network, Via: rendezvous.LocalAddress(r.conn).AsSlice(),
	}
	cfg.PortMin, cfg.PortMax, _ = jobenv.PortRange(options) // checked with the other options
	return tcp.Open(ctx, r.member, cfg)
}

// firstStray returns the lowest rank that does not share memory with the first
// rank of its host, or -1. It speaks for all the others.
func firstStray(hosts []string, nodes []int) int {
	first := map[string]int{}
	for rank, host := range hosts {
		if node, seen := first[host]; !seen {
			first[host] = nodes[rank]
		} else if node != nodes[rank] {
			return rank
		}
	}
	return -1
}
