package exchange

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

func inJob(cfg Config, body func(*rig[[]byte]) error) func(context.Context, *rankwire.Rank) error {
	cfg.Columns = widths
	return func(ctx context.Context, r *rankwire.Rank) error { return withHost(ctx, r.World, cfg, body) }
}

func TestOnEveryTransport(t *testing.T) {
	body := inJob(Config{ChunkBytes: 1 << 20}, func(r *rig[[]byte]) error {
		return errors.Join(everyRowArrivesOnce(r), r.trial(workload{seed: 1, buckets: 6, maxRows: 6000}).succeed())
	})
	for name, options := range map[string][]ranktest.Option{
		"shm": {ranktest.Transport("shm")}, "tcp": {ranktest.Transport("tcp")}, "nats": {ranktest.Transport("nats")},
		"two hosts, strict": {ranktest.Hosts(2), ranktest.Strict()},
	} {
		t.Run(name, func(t *testing.T) { ranktest.Run(t, 3, body, append(options, ranktest.Processes())...) })
	}
}

func TestARankThatDiesInAnyPhaseIsNamed(t *testing.T) {
	for phase := range 3 {
		ranktest.Run(t, 3, inJob(severalChunks, func(r *rig[[]byte]) error {
			tr := r.trial(dense)
			tr.interrupt(phase, func() { ranktest.Kill(r.ctx) })
			err := tr.run()
			if failed, ok := errors.AsType[*collective.RankFailedError](err); !ok || failed.Rank != culprit {
				return fmt.Errorf("phase %d: the error does not name the dead rank: %w", phase, err)
			}
			return nil
		}), ranktest.Processes(), ranktest.Continue())
	}
}
