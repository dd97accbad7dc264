package exchange_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/ranktest"
)

// checkShuffle shuffles rows of which half have one key, in one call and in chunks.
func checkShuffle[K exchange.Key, V any](t *testing.T, key func(int) K, value func(int) V) {
	t.Helper()
	for _, ranks := range []int{1, 3} {
		collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
			var keys, wantKeys []K
			var values, wantValues []V
			for i := range ranks {
				from := (c.Rank() + i) % ranks
				random := rand.New(rand.NewPCG(4, uint64(from)))
				for row := range (from + 1) % 3 * 200 {
					k, v := key(random.IntN(2)*random.IntN(100)), value(from*1000+row)
					if from == c.Rank() {
						keys, values = append(keys, k), append(values, v)
					}
					if exchange.Owner(k, ranks) == c.Rank() {
						wantKeys, wantValues = append(wantKeys, k), append(wantValues, v)
					}
				}
			}
			gotKeys, gotValues, err := exchange.Shuffle(ctx, c, keys, values)
			if err != nil || !reflect.DeepEqual(gotKeys, wantKeys) || !reflect.DeepEqual(gotValues, wantValues) {
				return errors.Join(err, fmt.Errorf("Shuffle gives %d rows for %d, or other ones", len(gotKeys), len(wantKeys)))
			}
			s, err := exchange.NewShuffler[K, V](ctx, c, 100)
			if err != nil {
				return err
			}
			for range 2 {
				gotKeys, gotValues = nil, nil
				err = errors.Join(err, s.Run(ctx, keys, values, func(keys []K, values []V) error {
					gotKeys, gotValues = append(gotKeys, keys...), append(gotValues, values...)
					return nil
				}))
			}
			if !reflect.DeepEqual(gotKeys, wantKeys) || !reflect.DeepEqual(gotValues, wantValues) {
				err = errors.Join(err, fmt.Errorf("Run gives %d rows for %d, or other ones", len(gotKeys), len(wantKeys)))
			}
			return errors.Join(err, s.Close())
		})
	}
}

func TestShuffle(t *testing.T) {
	type word string
	type point struct {
		X   float64
		Tag [3]int8
	}
	text := func(i int) string { return strings.Repeat("é", i%7) + fmt.Sprint(i)[:min(i%3, 1)] }
	checkShuffle(t, func(i int) int64 { return int64(i) << 40 }, func(i int) point { return point{float64(i), [3]int8{2: int8(i)}} })
	checkShuffle(t, func(i int) word { return word(text(i)) }, func(i int) int { return i })
	checkShuffle(t, func(i int) int8 { return int8(-i) }, text)
	checkShuffle(t, func(i int) []byte { return fmt.Append(nil, i) }, func(i int) []byte { return fmt.Append(nil, "v", i) })
	checkShuffle(t, func(i int) uint16 { return uint16(i) }, func(int) struct{} { return struct{}{} })
	checkShuffle(t, func(i int) uint32 { return uint32(i) }, func(i int) byte { return byte(i) })
}

func TestOwnersAreEven(t *testing.T) {
	for _, ranks := range []int{2, 7, 64} {
		numbers, words := make([]int, ranks), make([]int, ranks)
		for i := range 1000 * ranks {
			numbers[exchange.Owner(i*4096, ranks)]++
			words[exchange.Owner(fmt.Sprint("user", i), ranks)]++
		}
		if all := slices.Concat(numbers, words); slices.Min(all) < 850 || slices.Max(all) > 1150 {
			t.Errorf("%d ranks own %v numbers and %v words", ranks, numbers, words)
		}
	}
}

func TestShuffleMistakes(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		keys := []int{1, 2}
		_, _, pointers := exchange.Shuffle(ctx, c, keys, []*int{nil, nil})
		_, _, lengths := exchange.Shuffle(ctx, c, keys, keys[c.Rank():])
		var types error
		if c.Rank() == 0 {
			_, _, types = exchange.Shuffle(ctx, c, keys, []int64{1, 2})
		} else {
			_, _, types = exchange.Shuffle(ctx, c, keys, []float64{1, 2})
		}
		for text, err := range map[string]error{"holds pointers": pointers, "2 keys and 1 values": lengths, "of type float64": types} {
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("rank %d: got %v, want %q", c.Rank(), err, text)
			}
		}
		_, _, err := exchange.Shuffle(ctx, c, keys, []struct{}(nil))
		return err
	})
}

// Each rank has some words, and counts those that it owns.
func ExampleShuffle() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		words, counts, err := exchange.Shuffle(ctx, r.World, []string{"to", "be", "or", "not", "to", "be"}, []int{1, 1, 1, 1, 1, 1})
		totals := map[string]int{}
		for i, word := range words {
			totals[word] += counts[i]
		}
		fmt.Println(totals)
		return err
	})
	// Output: map[be:2 not:1 or:1 to:2]
}

// Each of two ranks shuffles its rows, hashing and packing included.
func BenchmarkShuffle(b *testing.B) {
	for _, rows := range []int{100, 1 << 20} {
		b.Run(fmt.Sprint("uint64/rows=", rows), func(b *testing.B) { benchmarkShuffle(b, rows, func(n uint64) uint64 { return n }) })
		b.Run(fmt.Sprint("string/rows=", rows), func(b *testing.B) {
			benchmarkShuffle(b, rows, func(n uint64) string { return fmt.Sprint("user", n>>32) })
		})
	}
}

func benchmarkShuffle[K exchange.Key](b *testing.B, rows int, key func(uint64) K) {
	b.ReportAllocs()
	ranktest.Run(b, 2, func(ctx context.Context, r *rankwire.Rank) error {
		keys, values := make([]K, rows), make([]float64, rows)
		for i := range keys {
			keys[i] = key(rand.Uint64())
		}
		s, err := exchange.NewShuffler[K, float64](ctx, r.World, 0)
		if err != nil {
			return err
		}
		for i := -2; i < b.N && err == nil; i++ {
			if i == 0 && r.World.Rank() == 0 {
				b.ResetTimer()
			}
			err = s.Run(ctx, keys, values, func([]K, []float64) error { return nil })
		}
		if r.World.Rank() == 0 {
			b.StopTimer()
		}
		return errors.Join(err, s.Close())
	}, ranktest.Transport("shm"))
}
