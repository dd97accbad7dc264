package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/metrics"
	"github.com/rankwire/rankwire/ranktest"
	"github.com/rankwire/rankwire/ring"
)

// scrape checks that the registry serves a clean page with the given lines.
func scrape(registry *prometheus.Registry, want ...string) error {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	text := page.Body.String()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		return fmt.Errorf("problems %v and error %w in:\n%s", problems, err, text)
	}
	for _, line := range want {
		if !strings.Contains(text, "\n"+line+"\n") {
			return fmt.Errorf("no line %s in:\n%s", line, text)
		}
	}
	return nil
}

func TestEachRankExportsItsOwnCounters(t *testing.T) {
	ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
		registry, rank := prometheus.NewPedanticRegistry(), r.World.Rank()
		prometheus.WrapRegistererWith(prometheus.Labels{"rank": fmt.Sprint(rank)}, registry).MustRegister(metrics.Collective(r.Stats))
		if rank == 0 {
			err := collective.Send(ctx, r.World, make([]int64, 100), 1, 0)
			return errors.Join(err, scrape(registry, `rankwire_sent_bytes_total{rank="0"} 800`, `rankwire_calls_total{rank="0"} 1`))
		}
		_, err := collective.Recv(ctx, r.World, make([]int64, 100), 0, 0)
		return errors.Join(err, scrape(registry, `rankwire_received_bytes_total{rank="1"} 800`, `rankwire_sent_bytes_total{rank="1"} 0`))
	})
}

func TestArenaAndRings(t *testing.T) {
	dev := devicetest.Host(t, host.Config{})
	s := devicetest.Stream(t, dev)
	memory, err := arena.New(dev, arena.Config{})
	devicetest.Check(t, err)
	pool, err := ring.NewPool(memory, ring.Config{ResidentBytes: 2048})
	devicetest.Check(t, err)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.Arena(memory), metrics.Rings(pool))
	devicetest.Check(t, scrape(registry, "rankwire_arena_live_bytes 0", "rankwire_ring_resident_budget_bytes 2048"))

	schedule, err := pool.NewSchedule(4, 1)
	devicetest.Check(t, err)
	state, err := schedule.Attach(ring.Options{Name: "a \"b\"\n\xff"}) // after the collector was registered
	devicetest.Check(t, err)
	for block := range 4 {
		devicetest.Check(t, state.Store(t.Context(), s, block, ring.FromHost(1, make([]byte, 1024))))
	}
	_, err1 := state.Fetch(t.Context(), s, 0)
	_, err2 := memory.Alloc(s, 100_000)
	const name = `ring="a \"b\"\n` + "\uFFFD\""
	devicetest.Check(t, errors.Join(err1, err2, scrape(registry,
		"rankwire_arena_live_bytes 104096",
		`rankwire_arena_pool_live_bytes{pool="persistent"} 4096`,
		`rankwire_arena_pool_pages{pool="adaptive"} 1`,
		"rankwire_ring_resident_bytes 2048",
		`rankwire_ring_records{path="synchronous",`+name+"} 4",
		"rankwire_ring_resident_blocks{"+name+"} 2",
		"rankwire_ring_stores_total{"+name+"} 4",
		"rankwire_ring_uploaded_bytes_total{"+name+"} 1024",
	)))
	devicetest.Check(t, errors.Join(pool.Close(), memory.Close(), scrape(registry, "rankwire_arena_reserved_bytes 0")))
}
