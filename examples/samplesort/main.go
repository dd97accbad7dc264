// Samplesort sorts random keys that are spread over the ranks, and checks the result.
//
//	rankwire run -n 4 ./examples/samplesort --keys 10000000
//
// It shows the calls for data whose lengths the receivers do not know.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func main() {
	total := flag.Int("keys", 1_000_000, "number of keys in the whole job")
	seed := flag.Uint64("seed", 1, "seed of the keys")
	flag.Parse()

	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		if *total < 0 {
			return fmt.Errorf("--keys is %d, and cannot be negative", *total)
		}
		c := r.World
		random := rand.New(rand.NewPCG(*seed, uint64(c.Rank())))
		keys := make([]uint64, (*total+c.Rank())/c.Size())
		for i := range keys {
			keys[i] = random.Uint64()
		}

		start := time.Now()
		sorted, err := sampleSort(ctx, c, keys)
		if err != nil {
			return err
		}
		most := []int{len(sorted)}
		if err := collective.Allreduce(ctx, c, most, most, collective.Max); err != nil {
			return err
		}
		took := time.Since(start)

		if err := check(ctx, c, keys, sorted); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Printf("sorted %d keys in %.3f s; the largest part has %d\n", *total, took.Seconds(), most[0])
		}
		return nil
	})
}

// check is collective. It fails on some rank if the sorted keys are out of order,
// or differ from the original ones in their count or sum.
func check(ctx context.Context, c *collective.Comm, keys, sorted []uint64) error {
	// Exscan leaves rank 0's destination alone, so that starts as the least key.
	last, before := []uint64{0}, []uint64{0}
	if len(sorted) > 0 {
		last[0] = sorted[len(sorted)-1]
	}
	if err := collective.Exscan(ctx, c, before, last, collective.Max); err != nil {
		return err
	}
	if !slices.IsSorted(sorted) || len(sorted) > 0 && sorted[0] < before[0] {
		return errors.New("the keys are out of order")
	}

	change := []uint64{uint64(len(sorted) - len(keys)), sum(sorted) - sum(keys)}
	if err := collective.Allreduce(ctx, c, change, change, collective.Sum); err != nil {
		return err
	}
	if change[0] != 0 || change[1] != 0 {
		return errors.New("keys were lost or changed")
	}
	return nil
}

func sum(keys []uint64) (total uint64) {
	for _, key := range keys {
		total += key
	}
	return total
}
