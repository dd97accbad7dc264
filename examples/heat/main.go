// Heat solves the heat equation in a cube with a 7-point stencil, and draws a slice.
//
//	rankwire run -n 4 ./examples/heat -size 128 -steps 500 -png heat.png
//
// Each rank updates the inside of its box while the faces travel. The result has
// the same bits on any number of ranks.
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func main() {
	size := flag.Int("size", 96, "`cells` along each edge")
	steps := flag.Int("steps", 200, "`number` of time steps")
	picture := flag.String("png", "heat.png", "`file` for a picture of the middle slice, or empty for none")
	flag.Parse()
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		start := time.Now()
		b, err := simulate(ctx, r.World, *size, *steps)
		if err != nil {
			return err
		}
		elapsed := time.Since(start)
		total, err := b.totalHeat(ctx)
		if err != nil {
			return err
		}
		slice, err := b.gatherSlice(ctx, *size/2)
		if err != nil || r.World.Rank() > 0 {
			return err
		}
		fmt.Printf("total heat %.17g after %d steps on a %v grid of ranks, in %v\n", total, *steps, b.grid.Dims(), elapsed.Round(time.Millisecond))
		if *picture == "" {
			return nil
		}
		return draw(*picture, slice, *size)
	})
}

func simulate(ctx context.Context, c *collective.Comm, size, steps int) (*box, error) {
	b, err := newBox(ctx, c, size)
	for step := 0; step < steps && err == nil; step++ {
		err = b.step(ctx)
	}
	return b, err
}
