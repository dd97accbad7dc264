// Package jobenv carries a job's description to its ranks in environment
// variables, and reads those that schedulers set.
package jobenv

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/netif"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Options are the settings of a whole job. The zero value is the default. In
// each duration zero means the default, and a negative value never.
//
// Public packages alias the type, so it has no methods.
type Options struct {
	Transport   string // auto, shm, tcp or nats
	Strict      bool   // buffer no sends, so that a send cycle is an error at any size
	BufferBytes int    // each rank's budget for messages that arrive before their receive
	Plaintext   bool   // do not encrypt data between hosts
	Ports       string // "MIN-MAX", the range for every listener
	Network     string // interfaces or subnets for data between hosts, such as "ib0" or "10.1.0.0/16"

	OnFailure        string        // abort or continue
	JoinTimeout      time.Duration // from the first rank's arrival to the last one's
	HeartbeatTimeout time.Duration // silence that makes a rank unresponsive
	StallWarning     time.Duration // wait in one call that earns a report
	StallTimeout     time.Duration // wait in one call that ends the job

	NATS            string // URLs of the server or cluster to meet at, joined by commas
	NATSCredentials string // .creds file
	NATSCA          string // PEM file
	NATSCert        string // PEM file
	NATSKey         string // PEM file
}

// Transports are the values of Options.Transport.
var Transports = []string{"auto", "shm", "tcp", "nats"}

// Flags returns a flag for each option, bound to o. An option's environment
// variable is its flag in capitals after RANKWIRE_.
func Flags(o *Options) *flag.FlagSet {
	f := flag.NewFlagSet("options", flag.ContinueOnError)
	text := func(p *string, name, usage string) { f.StringVar(p, name, *p, usage) }
	text(&o.Transport, "transport", "`kind` of link between ranks: auto, shm, tcp or nats (default auto)")
	f.BoolVar(&o.Strict, "strict", o.Strict, "buffer no sends, so that a send cycle is an error at any size")
	f.Var((*size)(&o.BufferBytes), "buffer-bytes", "`size` of each rank's budget for messages that arrive before their receive (default 32M)")
	f.BoolVar(&o.Plaintext, "plaintext", o.Plaintext, "do not encrypt data between hosts; for trusted networks")
	text(&o.Ports, "ports", "keep every listener in this `range`, such as 20000-20100")
	text(&o.Network, "network", "send data between hosts over these `interfaces` or subnets, such as ib0, ib* or 10.1.0.0/16")
	text(&o.OnFailure, "on-failure", "`action` when a rank fails: abort or continue (default abort)")
	f.Var((*Limit)(&o.JoinTimeout), "join-timeout", "fail if a rank joins more than this `duration` after the first (default 5m)")
	f.Var((*Limit)(&o.HeartbeatTimeout), "heartbeat-timeout", "fail a rank that is silent for this `duration`; 0 for never (default 30s)")
	f.Var((*Limit)(&o.StallWarning), "stall-warning", "report a call that waits for this `duration`; 0 for never (default 1m)")
	f.Var((*Limit)(&o.StallTimeout), "stall-timeout", "fail the job when a call waits for this `duration` (default never)")
	text(&o.NATS, "nats", "meet at this NATS server or cluster: `URLs` joined by commas")
	text(&o.NATSCredentials, "nats-creds", "NATS credentials `file`")
	text(&o.NATSCA, "nats-ca", "PEM `file` of the authority that signed the NATS server")
	text(&o.NATSCert, "nats-cert", "PEM `file` of the NATS client certificate")
	text(&o.NATSKey, "nats-key", "PEM `file` of the NATS client key")
	return f
}

// Variable names the environment variable of an option's flag.
func Variable(flag string) string {
	return "RANKWIRE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func unset(f *flag.Flag) bool { return slices.Contains([]string{"", "0", "false"}, f.Value.String()) }

// FillOptions takes each option that is still zero from the environment.
func FillOptions(o *Options, getenv func(string) string) (err error) {
	Flags(o).VisitAll(func(f *flag.Flag) {
		if text := strings.TrimSpace(getenv(Variable(f.Name))); text != "" && unset(f) {
			if cause := f.Value.Set(text); cause != nil {
				err = fmt.Errorf("%s=%q: %w", Variable(f.Name), text, cause)
			}
		}
	})
	return err
}

// Environ returns the variables of the options that are set.
func Environ(o Options) (env []string) {
	Flags(&o).VisitAll(func(f *flag.Flag) {
		if !unset(f) {
			env = append(env, Variable(f.Name)+"="+f.Value.String())
		}
	})
	return env
}

// Normalize checks the options and spells out the default choices.
func Normalize(o *Options) error {
	o.Transport, o.OnFailure = strings.ToLower(cmp.Or(o.Transport, "auto")), strings.ToLower(cmp.Or(o.OnFailure, "abort"))
	switch {
	case !slices.Contains(Transports, o.Transport):
		return fmt.Errorf("transport %q: want auto, shm, tcp or nats", o.Transport)
	case o.OnFailure != "abort" && o.OnFailure != "continue":
		return fmt.Errorf("on-failure %q: want abort or continue", o.OnFailure)
	case o.BufferBytes < 0:
		return fmt.Errorf("buffer-bytes %d: want a size in bytes", o.BufferBytes)
	}
	if _, err := netif.Parse(o.Network); err != nil {
		return err
	}
	_, _, err := PortRange(*o)
	return err
}

// PortRange parses Ports. Both results are zero when any port will do.
func PortRange(o Options) (low, high int, err error) {
	if o.Ports == "" {
		return 0, 0, nil
	}
	first, last, isRange := strings.Cut(o.Ports, "-")
	if !isRange {
		last = first
	}
	low, _ = strconv.Atoi(strings.TrimSpace(first))
	high, _ = strconv.Atoi(strings.TrimSpace(last))
	if low < 1 || high < low || high > 65535 {
		return 0, 0, fmt.Errorf("ports %q: want MIN-MAX between 1 and 65535", o.Ports)
	}
	return low, high, nil
}

// Policy returns the options that the coordinator applies.
func Policy(o Options) rendezvous.Policy {
	return rendezvous.Policy{
		Continue:    o.OnFailure == "continue",
		JoinTimeout: o.JoinTimeout, HeartbeatTimeout: o.HeartbeatTimeout,
		StallWarning: o.StallWarning, StallTimeout: o.StallTimeout,
	}.WithDefaults()
}

// Server returns the options that say how to reach NATS.
func Server(o Options) rendezvous.Server {
	return rendezvous.Server{URL: o.NATS, Credentials: o.NATSCredentials, CA: o.NATSCA, Cert: o.NATSCert, Key: o.NATSKey}
}
