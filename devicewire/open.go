package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

const (
	defaultOpenTimeout = 2 * time.Minute
	defaultTimeout     = 10 * time.Minute
	defaultScratch     = 64 << 20
)

// Config says how to open a [Group].
type Config struct {
	// Drivers lists the wires to try, best first, alike on all ranks. Empty
	// means [Staged] alone.
	Drivers []Driver
	// OpenTimeout bounds the opening of one wire, once all ranks have voted for
	// it. Zero means two minutes.
	OpenTimeout time.Duration
	// Timeout bounds each transfer from when its peers have called, and each
	// Sync and Wait. Zero means ten minutes.
	Timeout time.Duration
	// ScratchBytes caps the device memory that a reduction takes where the wire
	// has none of its own. It is the same on all ranks. Zero means 64 MiB.
	ScratchBytes int
	// DeviceErr is the error that kept this rank from opening its device. Open
	// then fails on every rank with that reason.
	DeviceErr error
}

// A Choice is the wire that a group uses, and why. It is the same on all ranks.
type Choice struct {
	Wire     string
	Reason   string
	Refusals []Refusal // of the wires that were preferred
}

func (c Choice) String() string {
	if len(c.Refusals) == 0 {
		return fmt.Sprintf("%s: %s", c.Wire, c.Reason)
	}
	return fmt.Sprintf("%s: %s (%s)", c.Wire, c.Reason, listRefusals(c.Refusals))
}

// Open makes a group of the ranks of c, on the first wire that all of them vote
// for and can open. It is collective. No rank starts to open a wire before all
// have voted for it. If a rank dies or is stuck while opening one, Open fails
// on all ranks. The group does not own c or dev.
func Open(ctx context.Context, c *collective.Comm, dev device.Device, cfg Config) (*Group, error) {
	members, err := Roll(ctx, c, dev, cfg.DeviceErr)
	if err != nil {
		return nil, err
	}
	if members[0].Kind == "" {
		return nil, fmt.Errorf("devicewire: %w: no rank has a device", collective.ErrArgument)
	}
	poll, err := c.Dup(ctx) // a deadline revokes this, and leaves c alone
	if err != nil {
		return nil, fmt.Errorf("devicewire: %w", err)
	}
	defer poll.Free()
	e := election{
		poll:     poll,
		site:     Site{Device: dev, Members: members, Timeout: cmp.Or(cfg.Timeout, defaultTimeout)},
		deadline: cmp.Or(cfg.OpenTimeout, defaultOpenTimeout),
	}
	drivers := cfg.Drivers
	if len(drivers) == 0 {
		drivers = []Driver{Staged{}}
	}
	scratch := cmp.Or(cfg.ScratchBytes, defaultScratch)
	if err := e.compareConfigs(ctx, drivers, scratch); err != nil {
		return nil, fmt.Errorf("devicewire: %w", err)
	}
	for _, d := range drivers {
		wire, err := e.try(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("devicewire: opening the %s wire: %w", d.Name(), err)
		}
		if wire != nil {
			return &Group{comm: c, site: e.site, wire: wire, choice: e.choice, reducer: reducer{limit: scratch}}, nil
		}
	}
	return nil, &NoWireError{e.choice.Refusals}
}

// An election is the joint choice of a wire.
type election struct {
	poll     *collective.Comm
	site     Site
	deadline time.Duration
	choice   Choice
}

// A ballot is one rank's answer in one round.
type ballot struct {
	Offer   Offer  `msgpack:"offer"`
	No      string `msgpack:"no"`       // the reason, if any
	KnockOn bool   `msgpack:"knock_on"` // the reason is another rank's failure
	Stuck   bool   `msgpack:"stuck"`
}

func (e *election) compareConfigs(ctx context.Context, drivers []Driver, scratch int) error {
	names := make([]string, len(drivers))
	for i, d := range drivers {
		names[i] = d.Name()
	}
	own := ballot{Offer: Offer{Version: fmt.Sprintf("the wires %v and %d bytes of scratch", names, scratch)}}
	if e.deadline < 0 || e.site.Timeout < 0 || scratch < 0 {
		own.No = "a timeout or ScratchBytes is negative"
	}
	ballots, err := collective.AllgatherValue(ctx, e.poll, own)
	if err != nil {
		return err
	}
	for rank, b := range ballots {
		if b.No != "" {
			return fmt.Errorf("%w: rank %d on %s: %s", collective.ErrArgument, rank, e.poll.Host(rank), b.No)
		}
		if first := ballots[0].Offer.Version; b.Offer.Version != first {
			return fmt.Errorf("%w: rank 0 asks for %s, but rank %d on %s for %s",
				collective.ErrMismatch, first, rank, e.poll.Host(rank), b.Offer.Version)
		}
	}
	return nil
}

// try returns the wire, or nil if the group has refused it.
func (e *election) try(ctx context.Context, d Driver) (wire Wire, err error) {
	if e.site.Link, err = e.poll.Dup(ctx); err != nil {
		return nil, err
	}
	offer, no := d.Probe(e.site)
	ballots, err := collective.AllgatherValue(ctx, e.poll, ballot{Offer: offer, No: reasonOf(no)})
	if err != nil || e.refused(d, ballots) {
		e.site.Link.Free()
		return nil, err
	}
	e.choice.Wire, e.choice.Reason = d.Name(), ballots[0].Offer.Reason

	// The second deadline is for a rank so stuck that it cannot even say so.
	late := fmt.Errorf("%w after %v", ErrTimeout, e.deadline)
	voting, cancel := context.WithTimeoutCause(ctx, 2*e.deadline, late)
	defer cancel()
	attempt := startAttempt(ctx, d, e.site, e.deadline, late)
	ballots, err = collective.AllgatherValue(voting, e.poll, attempt.ballot())
	if err != nil && errors.Is(context.Cause(voting), late) {
		err = fmt.Errorf("%w: %w", late, err)
	}
	if err == nil {
		err = e.stuck(ballots, late)
	}
	if err != nil || e.refused(d, ballots) {
		attempt.abandon(cmp.Or(err, errors.New("the wire was refused")))
		return nil, err
	}
	return attempt.wire, nil
}

func (e *election) stuck(ballots []ballot, late error) error {
	var ranks []string
	for rank, b := range ballots {
		if b.Stuck {
			ranks = append(ranks, fmt.Sprintf("rank %d on %s", rank, e.poll.Host(rank)))
		}
	}
	if len(ranks) == 0 {
		return nil
	}
	return fmt.Errorf("%w, unfinished in %s", late, strings.Join(ranks, ", "))
}

// refused records the first reason for a no, if there is one.
func (e *election) refused(d Driver, ballots []ballot) bool {
	rank := slices.IndexFunc(ballots, func(b ballot) bool { return b.No != "" && !b.KnockOn })
	if rank < 0 {
		rank = slices.IndexFunc(ballots, func(b ballot) bool { return b.No != "" })
	}
	if first := ballots[0].Offer.Version; rank < 0 {
		if rank = slices.IndexFunc(ballots, func(b ballot) bool { return b.Offer.Version != first }); rank < 0 {
			return false
		}
		ballots[rank].No = fmt.Sprintf("it has version %s, but rank 0 has %s", ballots[rank].Offer.Version, first)
	}
	e.choice.Refusals = append(e.choice.Refusals, Refusal{d.Name(), rank, e.poll.Host(rank), ballots[rank].No})
	return true
}

// An attempt is a call of Driver.Open, which may never return.
type attempt struct {
	site Site
	ctx  context.Context
	done chan struct{}
	wire Wire
	err  error
}

// startAttempt returns when the call does, or at the deadline.
func startAttempt(ctx context.Context, d Driver, site Site, deadline time.Duration, late error) *attempt {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, late)
	defer cancel()
	a := &attempt{site: site, ctx: ctx, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		if a.wire, a.err = d.Open(ctx, site); a.err != nil {
			site.Link.Revoke(a.err) // ends the other ranks' attempts
		}
	}()
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	return a
}

func (a *attempt) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

func (a *attempt) ballot() ballot {
	if !a.finished() || a.err != nil && errors.Is(context.Cause(a.ctx), ErrTimeout) {
		return ballot{Stuck: true}
	}
	return ballot{No: reasonOf(a.err), KnockOn: errors.Is(a.err, collective.ErrRevoked)}
}

// abandon releases whatever the call has opened, or goes on to open.
func (a *attempt) abandon(cause error) {
	a.site.Link.Revoke(cause)
	release := func() {
		<-a.done
		if a.err == nil {
			// Peers whose own call failed take no part, so this may not wait for them.
			ctx, cancel := context.WithCancelCause(context.Background())
			cancel(cause)
			_ = a.wire.Close(ctx) // it can only repeat cause
		}
		a.site.Link.Free()
	}
	if a.finished() {
		release()
	} else {
		go release()
	}
}
