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
)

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
