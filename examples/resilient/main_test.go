package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

func TestTheCountSurvivesDeaths(t *testing.T) {
	for name, deaths := range map[string]map[int]int64{ // the round in which each rank dies
		"none": {}, "rank 0": {0: 0}, "two at once": {1: 4, 3: 4}, "all but one": {0: 2, 1: 5, 3: 9},
	} {
		t.Run(name, func(t *testing.T) {
			ranktest.Run(t, 4, func(ctx context.Context, r *rankwire.Rank) error {
				primes, c, err := countPrimes(ctx, r.World, 10000, func(round int64) {
					if when, doomed := deaths[r.World.Rank()]; doomed && when == round {
						ranktest.Kill(ctx)
					}
				})
				if err == nil && (primes != 1229 || c.Size() != 4-len(deaths)) {
					err = fmt.Errorf("%d ranks counted %d primes", c.Size(), primes)
				}
				return err
			}, ranktest.Continue())
		})
	}
}
