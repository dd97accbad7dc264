package launcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/netif"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
)

// A meeting is the NATS side of one attempt. Each has its own name and secret,
// so a rank that lingers from the last cannot join.
type meeting struct {
	job    rendezvous.Job
	broker *broker.Broker // nil with an external server
	conn   *nats.Conn
	urls   []string // by which ranks may reach the broker
}

// openMeeting starts the broker, or connects to the external server. remote says
// that other hosts take part.
func openMeeting(ctx context.Context, cfg Config, remote bool) (m *meeting, err error) {
	m = &meeting{job: rendezvous.Job{ID: rand.Text()[:12], Secret: rand.Text() + rand.Text()}}
	server := jobenv.Server(cfg.Options)
	if cfg.NATS == "" {
		if err := m.startBroker(cfg, remote); err != nil {
			return nil, fmt.Errorf("start the NATS server: %w", err)
		}
		server = m.broker.InProcess()
	} else if cfg.Secret != "" {
		m.job.Secret = cfg.Secret
	}
	ctx, cancel := runclock.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if m.conn, err = server.Dial(ctx, m.job.Secret); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *meeting) startBroker(cfg Config, remote bool) (err error) {
	listen, hosts := "127.0.0.1", []string{"127.0.0.1"}
	if remote {
		listen, hosts = cfg.Listen, []string{cfg.Listen}
		if listen == "" {
			if hosts, err = interfaceAddresses(); err != nil {
				return err
			}
		}
	}
	low, high, _ := jobenv.PortRange(cfg.Options) // checked with the other options
	for port := low; port <= high && m.broker == nil; port++ {
		m.broker, err = broker.Start(broker.Config{Secret: m.job.Secret, Listen: net.JoinHostPort(listen, strconv.Itoa(port)), TLS: remote})
	}
	if err != nil && low > 0 {
		return fmt.Errorf("no free port in %s: %w", cfg.Ports, err)
	} else if err != nil {
		return err
	}
	for _, host := range hosts {
		m.urls = append(m.urls, m.broker.URL(host))
	}
	return nil
}

// interfaceAddresses lists the addresses that another host might reach this one
// by.
func interfaceAddresses() ([]string, error) {
	table, err := netif.Local()
	var hosts []string
	for _, ip := range table.Advertised() {
		hosts = append(hosts, ip.String())
	}
	return hosts, err
}

func (m *meeting) close() {
	if m.conn != nil {
		m.conn.Close()
	}
	if m.broker != nil {
		m.broker.Close()
	}
}
