package exchange

import (
	"context"
	"errors"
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
		body := inJob(severalChunks, func(r *rig[[]byte]) error {
			tr := r.trial(dense)
			tr.interrupt(phase, func() { ranktest.Kill(r.ctx) })
			return tr.run()
		})
		ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
			err := body(ctx, r) // a slow rank may hear of the death while it is still setting up
			if failed, ok := errors.AsType[*collective.RankFailedError](err); !ok || failed.Rank != culprit {
				t.Errorf("phase %d: the error does not name the dead rank: %v", phase, err)
			}
			return nil
		}, ranktest.Processes(), ranktest.Continue())
	}
}
