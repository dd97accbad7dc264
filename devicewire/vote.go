package devicewire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
)

// A vote is the ranks' joint choice of a wire.
type vote struct {
	comm     *collective.Comm
	site     Site
	deadline time.Duration
	choice   Choice
}

func (v *vote) compareConfigs(ctx context.Context, drivers []Driver, scratch int) error {
	var problem error
	if v.deadline < 0 || v.site.Timeout < 0 || scratch < 0 {
		problem = errors.New("a timeout or ScratchBytes is negative")
	}
	if err := collective.ShareError(ctx, v.comm, argumentError(problem)); err != nil {
		return err
	}
	names := make([]string, len(drivers))
	for i, d := range drivers {
		names[i] = d.Name()
	}
	configs, err := collective.AllgatherValue(ctx, v.comm, fmt.Sprintf("the wires %v, %d bytes of scratch and Concurrent %t", names, scratch, v.site.Concurrent))
	if err != nil {
		return err
	}
	if rank := slices.IndexFunc(configs, func(c string) bool { return c != configs[0] }); rank >= 0 {
		return fmt.Errorf("%w: rank 0 asks for %s, but rank %d on %s for %s", collective.ErrMismatch, configs[0], rank, v.comm.Host(rank), configs[rank])
	}
	return nil
}

// try returns the wire, or nil if the group has refused it.
func (v *vote) try(ctx context.Context, d Driver) (Wire, error) {
	link, err := v.comm.Dup(ctx)
	if err != nil {
		return nil, err
	}
	v.site.Link = link
	if err := v.probe(ctx, d); err != nil {
		link.Free()
		return nil, v.noteRefusal(d, err)
	}

	// The second deadline is for a rank so stuck that it cannot even say so.
	late := fmt.Errorf("%w after %v", ErrTimeout, v.deadline)
	sharing, cancel := context.WithTimeoutCause(ctx, 2*v.deadline, late)
	defer cancel()
	attempt := startAttempt(ctx, d, v.site, v.deadline, late)
	err = collective.ShareError(sharing, v.comm, attempt.outcome())
	if err == nil {
		return attempt.wire, nil
	}
	attempt.abandon(err)
	if errors.Is(err, errStuck) || errors.Is(context.Cause(sharing), late) {
		return nil, fmt.Errorf("%w: %w", late, err)
	}
	return nil, v.noteRefusal(d, err)
}

// probe returns nil if all ranks offer one version of the wire.
func (v *vote) probe(ctx context.Context, d Driver) error {
	offer, no := d.Probe(v.site)
	if err := collective.ShareError(ctx, v.comm, no); err != nil {
		return err
	}
	first, err := collective.BcastValue(ctx, v.comm, offer, 0)
	if err != nil {
		return err
	}
	if offer.Version != first.Version {
		no = fmt.Errorf("it has version %s, but rank 0 has %s", offer.Version, first.Version)
	}
	v.choice.Wire, v.choice.Reason = d.Name(), first.Reason
	return collective.ShareError(ctx, v.comm, no)
}

// noteRefusal records the ranks' no to a wire. It returns err if that is instead
// a failure of the vote itself.
func (v *vote) noteRefusal(d Driver, err error) error {
	shared, ok := err.(*collective.SharedError) //nolint:errorlint // one that is wrapped is a rank's own, joined to a failure of the vote
	if !ok {
		return err
	}
	first := shared.Failures[0]
	v.choice.Refusals = append(v.choice.Refusals, Refusal{d.Name(), first.Rank, first.Host, first.Err.Error()})
	return nil
}
