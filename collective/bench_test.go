package collective_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// BenchmarkOverhead drives two ranks from one goroutine, so it shows the work of
// both without the distance between cores. `rankwire bench` times real processes.
func BenchmarkOverhead(b *testing.B) {
	ctx := context.Background()
	dst, src := make([]float64, 2), make([]float64, 2)
	ones := []int{1, 1}
	for name, start := range map[string]func(c comm) collective.Request{
		"Barrier":   func(c comm) collective.Request { return c.Ibarrier() },
		"Allreduce": func(c comm) collective.Request { return collective.Iallreduce(c, dst[:1], src[:1], collective.Sum) },
		"Alltoallv": func(c comm) collective.Request { return collective.Ialltoallv(c, dst, ones, src, ones) },
		"SendRecv": func(c comm) collective.Request {
			if c.Rank() == 0 {
				return collective.Irecv(c, dst[:1], 1, 0)
			}
			return collective.Isend(c, src[:1], 0, 0)
		},
	} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b, "shm", 2, nil)
			first, second := w.Endpoints[0].World(), w.Endpoints[1].World()
			b.ReportAllocs()
			for b.Loop() {
				requests := [...]collective.Request{start(first), start(second)}
				if err := collective.WaitAll(ctx, requests[:]); err != nil {
					b.Fatal(err)
				}
			}
			w.Run(func(context.Context, comm) error { return nil })
		})
	}
}

// ranks times step on n ranks, each a goroutine.
func ranks(b *testing.B, n int, step func(ctx context.Context, c comm) error) {
	w := newWorld(b, "shm", n, nil)
	b.ReportAllocs()
	b.ResetTimer()
	w.Run(func(ctx context.Context, c comm) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = step(ctx, c)
		}
		return err
	})
}

func BenchmarkSplit(b *testing.B) {
	ranks(b, 2, func(ctx context.Context, c comm) error {
		part, err := c.Split(ctx, 0, -c.Rank())
		if err == nil {
			part.Free()
		}
		return err
	})
}

func BenchmarkValues(b *testing.B) {
	for _, n := range []int{1, 1000, 100_000} {
		people := filled(n, person{Name: "name", Scores: map[string]float64{"a": 1}})
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ranks(b, 2, func(ctx context.Context, c comm) error {
				_, err := collective.AllgatherValue(ctx, c, people)
				return err
			})
		})
	}
}

// BenchmarkMatching has many receives or messages wait, and matches them in the
// worst order.
func BenchmarkMatching(b *testing.B) {
	for _, n := range []int{1000, 100_000, 1_000_000} {
		for _, mode := range []string{"posted", "unexpected", "wildcard"} {
			b.Run(fmt.Sprint(mode, n), func(b *testing.B) {
				ranks(b, 2, func(ctx context.Context, c comm) error { return crossTags(ctx, c, n, mode) })
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/message")
			})
		}
	}
}

func BenchmarkGoroutines(b *testing.B) {
	const messages = 20_000
	for _, n := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			ranks(b, 2, func(ctx context.Context, c comm) error { return chatter(ctx, c, n, messages/n) })
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/exchange")
		})
	}
}
