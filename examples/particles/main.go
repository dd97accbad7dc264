// Particles moves particles that fall toward a well in a periodic cube.
//
//	rankwire run -n 4 ./examples/particles -particles 200000 -steps 400 -checkpoint state.bin
//
// Each rank owns a box of the cube, and particles migrate between neighbouring boxes. The
// walls between the boxes move, so that the ranks keep equal shares as the particles cluster.
// The job saves a checkpoint at its end, or on SIGTERM or SIGINT, and goes on from one that
// exists. The file has the same bytes on any number of ranks.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func main() {
	count := flag.Int("particles", 100_000, "`number` of particles in a new run")
	steps := flag.Int("steps", 200, "`number` of the last step")
	path := flag.String("checkpoint", "particles.bin", "`file` to resume from and to save to")
	flag.Parse()
	// The signal must not end the context of the calls, which would revoke the world.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		s, err := run(ctx, r.World, *path, *count, *steps, func() bool { return len(stop) > 0 })
		if err != nil {
			return err
		}
		shares, err := collective.GatherValue(ctx, r.World, len(s.particles), 0)
		if err == nil && r.World.Rank() == 0 {
			fmt.Printf("saved step %d in %s; the ranks have %v particles\n", s.Step, *path, shares)
		}
		return err
	})
}

// balanceEvery is the number of steps between moves of the walls.
const balanceEvery = 10

func run(ctx context.Context, c *collective.Comm, path string, count, steps int, stopping func() bool) (*simulation, error) {
	s, err := newSimulation(ctx, c)
	if err == nil {
		err = s.resume(ctx, path, count)
	}
	if err == nil {
		err = s.balance(ctx)
	}
	for stop := []bool{false}; err == nil && s.Step < steps && !stop[0]; {
		err = s.advance(ctx)
		if err == nil && s.Step%balanceEvery == 0 {
			err = s.balance(ctx)
		}
		if err == nil && s.Step%balanceEvery == 0 { // the ranks get a signal at different times
			err = collective.Allreduce(ctx, c, stop, []bool{stopping()}, collective.LogicalOr)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, s.save(ctx, path)
}
