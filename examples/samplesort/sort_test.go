package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

func randomKeys(rank, n int, distinct uint64) []uint64 {
	random := rand.New(rand.NewPCG(7, uint64(rank)))
	keys := make([]uint64, n)
	for i := range keys {
		keys[i] = random.Uint64N(distinct)
	}
	return keys
}

var inputs = []struct {
	name string
	keys func(rank int) []uint64
}{
	{"random", func(rank int) []uint64 { return randomKeys(rank, 20000, 1<<63) }},
	{"three values", func(rank int) []uint64 { return randomKeys(rank, 5000, 3) }},
	{"all equal", func(int) []uint64 { return make([]uint64, 5000) }},
	{"uneven", func(rank int) []uint64 { return randomKeys(rank, rank*rank*1000, 1000<<rank) }},
	{"fewer keys than ranks", func(rank int) []uint64 { return randomKeys(rank, rank%2, 100) }},
	{"none", func(int) []uint64 { return nil }},
}

// sortsEveryInput compares the parts with a sort on one rank, and bounds their lengths.
func sortsEveryInput(ctx context.Context, r *rankwire.Rank) error {
	c := r.World
	for _, input := range inputs {
		keys := input.keys(c.Rank())
		sorted, err := sampleSort(ctx, c, keys)
		if err != nil {
			return err
		}
		if err := check(ctx, c, keys, sorted); err != nil {
			return fmt.Errorf("%s: %w", input.name, err)
		}
		parts, err := collective.AllgatherSlices(ctx, c, sorted)
		if err != nil {
			return err
		}
		var want []uint64
		for rank := range c.Size() {
			want = append(want, input.keys(rank)...)
		}
		slices.Sort(want)
		if !slices.Equal(slices.Concat(parts...), want) {
			return fmt.Errorf("%s: the parts differ from the sorted keys", input.name)
		}
		if limit := len(want)/c.Size()*(oversampling+2)/oversampling + 1; len(sorted) > limit {
			return fmt.Errorf("%s: a part has %d of %d keys, over the limit of %d", input.name, len(sorted), len(want), limit)
		}
	}
	return nil
}

func TestSort(t *testing.T) {
	for _, n := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint(n), func(t *testing.T) { ranktest.Run(t, n, sortsEveryInput) })
	}
}

func TestSortAcrossHosts(t *testing.T) {
	ranktest.Run(t, 4, sortsEveryInput, ranktest.Processes(), ranktest.Hosts(2), ranktest.Strict())
}

func TestCheckFindsFaults(t *testing.T) {
	keys := [][]uint64{{1, 2}, nil, {3, 4}}
	for want, sorted := range map[string][][]uint64{
		"out of order": {{1, 3}, nil, {2, 4}},
		"lost":         {{1}, {2}, {3}},
	} {
		err := ranktest.Try(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
			return check(ctx, r.World, keys[r.World.Rank()], sorted[r.World.Rank()])
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("check of %v gave %v, want %q", sorted, err, want)
		}
	}
}
