package devicewire_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// Rank 1 alone goes wrong, in one way at a time.
func TestABadPrepareFailsOnAllRanksAndLeavesTheGroupUsable(t *testing.T) {
	errOwn := errors.New("the body's own")
	withGroup(t, 2, devicewire.Config{}, func(r rank, g *devicewire.Group, all device.Buffer) error {
		ctx, b := r.ctx, all.Slice(0, 16)
		sum := func(s device.Stream) error { return devicewire.Allreduce[float32](ctx, g, s, b, b, collective.Sum) }
		earlier, err := g.Prepare(ctx, sum)
		if err != nil {
			return err
		}
		for _, tc := range []struct {
			kind error
			text string
			body func(s device.Stream) error
		}{
			{errOwn, "rank 1", func(device.Stream) error { return errOwn }},
			{collective.ErrMismatch, "nothing more", func(device.Stream) error { return nil }},
			{collective.ErrMismatch, "nothing more", func(s device.Stream) error { return errors.Join(sum(s), sum(s)) }},
			{collective.ErrMismatch, "Avg", func(s device.Stream) error { return devicewire.Allreduce[float32](ctx, g, s, b, b, devicewire.Avg) }},
			{collective.ErrArgument, "no root 7", func(s device.Stream) error { return devicewire.Bcast[byte](ctx, g, s, b, 7) }},
			{collective.ErrArgument, "Send cannot", func(s device.Stream) error { return devicewire.Send[byte](ctx, g, s, b, 0) }},
			{collective.ErrArgument, "the stream that the body was given", func(device.Stream) error { return sum(r.stream) }},
			{collective.ErrArgument, "Prepared.Start cannot", func(s device.Stream) error { return earlier.Start(ctx, s) }},
			{collective.ErrArgument, "Prepared.Wait cannot", func(s device.Stream) error { return earlier.Wait(ctx, s) }},
			{collective.ErrArgument, "Prepare cannot", func(device.Stream) error {
				_, err := g.Prepare(ctx, sum)
				return err
			}},
			{collective.ErrArgument, "no overlap", func(s device.Stream) error { return s.Copy(b, b) }},
			{collective.ErrArgument, "Sync cannot", func(s device.Stream) error {
				_ = s.Sync(ctx)
				return sum(s)
			}},
		} {
			_, err := g.Prepare(ctx, []func(device.Stream) error{sum, tc.body}[g.Rank()])
			if err := wantError(err, tc.kind, tc.text); err != nil {
				return err
			}
		}
		return countRanks(ctx, g, r.stream)
	})
}

func prepareBcast(r rank, g *devicewire.Group, b device.Buffer) (*devicewire.Prepared, error) {
	return g.Prepare(r.ctx, func(s device.Stream) error { return devicewire.Bcast[byte](r.ctx, g, s, b, 0) })
}

func TestMisusingAPreparedFailsTheGroup(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for text, misuse := range map[string]func(r rank, p, other *devicewire.Prepared) error{
		"number 2": func(r rank, p, other *devicewire.Prepared) error {
			own := []*devicewire.Prepared{p, other}[r.comm.Rank()]
			return errors.Join(own.Start(r.ctx, r.stream), own.Wait(r.ctx, r.stream))
		},
		"was waited for": func(r rank, p, _ *devicewire.Prepared) error {
			return errors.Join(p.Start(r.ctx, r.stream), p.Start(r.ctx, r.stream))
		},
		"was started": func(r rank, p, _ *devicewire.Prepared) error { return p.Wait(r.ctx, r.stream) },
		"is open": func(r rank, p, _ *devicewire.Prepared) error {
			return errors.Join(p.Close(r.ctx), p.Close(r.ctx), p.Start(r.ctx, r.stream))
		},
		"context canceled": func(r rank, p, _ *devicewire.Prepared) error {
			if r.comm.Rank() == 0 {
				return errors.Join(p.Start(r.ctx, r.stream), p.Wait(canceled, r.stream), r.comm.Barrier(r.ctx))
			}
			return errors.Join(r.comm.Barrier(r.ctx), p.Start(r.ctx, r.stream), p.Wait(r.ctx, r.stream))
		},
	} {
		withGroup(t, 2, devicewire.Config{}, func(r rank, g *devicewire.Group, b device.Buffer) error {
			p, err := prepareBcast(r, g, b)
			other, otherErr := prepareBcast(r, g, b)
			if err := errors.Join(err, otherErr, r.comm.Barrier(r.ctx)); err != nil {
				return err
			}
			return wantError(misuse(r, p, other), devicewire.ErrFailed, text)
		})
	}
}
