package ranktest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/internal/windowtest"
	"github.com/rankwire/rankwire/ranktest"
)

func TestWindowsOverNATS(t *testing.T) {
	check := func(ctx context.Context, r *rankwire.Rank) error {
		return windowtest.Check(ctx, r.World, uint64(r.World.Size())+100, 3)
	}
	for n := 1; n <= 7; n++ {
		t.Run(fmt.Sprint("nats", n), func(t *testing.T) { ranktest.Run(t, n, check, ranktest.Transport("nats")) })
	}
}

func TestWindowsBetweenProcesses(t *testing.T) {
	ranktest.Run(t, 4, func(ctx context.Context, r *rankwire.Rank) error {
		return windowtest.Check(ctx, r.World, 200, 6)
	}, ranktest.Processes(), ranktest.Hosts(2))
}
