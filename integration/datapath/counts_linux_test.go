package datapath

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

// A queue's counters wrap after its first few laps. This makes about twice as many.
func TestQueueCountersWrap(t *testing.T) {
	ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
		in, out, peer := make([]byte, 16<<10), make([]byte, 16<<10), 1-r.World.Rank()
		for i := range 6000 {
			n := i * i % (len(in) >> (i % 3 * 4))
			s, err := collective.Sendrecv(ctx, r.World, in, peer, i, pattern(out[:n], i), peer, i)
			if s.Bytes != n {
				t.Errorf("message %d has %d bytes, want %d", i, s.Bytes, n)
			}
			if err := errors.Join(err, checkPattern(in[:n], i)); err != nil {
				return err
			}
		}
		return nil
	}, ranktest.Processes(), ranktest.Transport("shm"))
}

func TestCountsAbove2GiB(t *testing.T) {
	if os.Getenv("RANKWIRE_TEST_LARGE") == "" {
		t.Skip("needs 5 GiB of memory; set RANKWIRE_TEST_LARGE=1")
	}
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
				c, buf := r.World, make([]byte, 1<<31+8)
				if c.Rank() == 0 {
					pattern(buf, 5)
				}
				if err := errors.Join(collective.Bcast(ctx, c, buf, 0), checkPattern(buf, 5)); err != nil {
					return err
				}
				half := len(buf) / 2
				mine := pattern(buf[c.Rank()*half:][:half], c.Rank())
				if err := collective.Gather(ctx, c, buf, mine, 0); err != nil || c.Rank() != 0 {
					return err
				}
				return errors.Join(checkPattern(buf[:half], 0), checkPattern(buf[half:], 1))
			}, ranktest.Processes(), ranktest.Transport(transport))
		})
	}
}
