package metrics_test

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/metrics"
)

func Example() {
	err := rankwire.Run(context.Background(), rankwire.Config{}, func(ctx context.Context, r *rankwire.Rank) error {
		registry := prometheus.NewRegistry() // serve it with promhttp.HandlerFor
		labels := prometheus.Labels{"rank": strconv.Itoa(r.World.Rank())}
		prometheus.WrapRegistererWith(labels, registry).MustRegister(metrics.Collective(r.Stats))
		if err := r.World.Barrier(ctx); err != nil {
			return err
		}

		families, err := registry.Gather()
		for _, f := range families {
			if f.GetName() == "rankwire_calls_total" {
				fmt.Println(f.GetName(), f.GetMetric()[0].GetCounter().GetValue())
			}
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rankwire_calls_total 1
}
