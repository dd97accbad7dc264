package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestEveryOperationIsTimedAndVerified(t *testing.T) {
	for _, o := range []Options{{}, {Rewrite: true, Shared: true}} {
		o.Ops, o.Sizes, o.Budget = Ops(), []int{8, 1000}, time.Microsecond
		collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
			timed := 0
			err := Run(ctx, c, o, func(r Result) {
				if r.Microseconds > 0 && r.Ranks == 3 {
					timed++
				}
			})
			if want := 2*len(Ops()) - 1; timed != want {
				return fmt.Errorf("%d results, want %d: %w", timed, want, err)
			}
			return err
		})
	}
}

func TestAWrongResultIsAnError(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c *collective.Comm) error {
		x := allreduce(ctx, c, 2)
		x.send, x.recv, x.call = make([]float64, 2), make([]float64, 2), func(int) error { return nil }
		if x.verify(1) == nil {
			t.Error("a call that did nothing passed")
		}
		return nil
	})
}

func TestTableAlignsRowsAndPassesTheRest(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, false)
	fmt.Fprintf(table, "a notice\n%v\n", Result{Op: "bcast", Ranks: 2, Bytes: 64 << 10, Microseconds: 4})
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasPrefix(got, "a notice operation") || !strings.HasSuffix(got, "bcast 2 64K 4.000 16.384") {
		t.Errorf("printed %q", got)
	}
}

func FuzzParseSize(f *testing.F) {
	for _, text := range []string{"8", "64k", " 16M", "257M", "12", "-8", "1KM", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := ParseSize(text)
		if again, _ := ParseSize(FormatSize(n)); err == nil && (n < 8 || n > MaxBytes || n%8 != 0 || again != n) {
			t.Errorf("%q gave %d, which reads back as %d", text, n, again)
		}
	})
}

func TestPlotNamesOperationsAndSizes(t *testing.T) {
	var svg strings.Builder
	results := []Result{{Op: "barrier", Ranks: 2, Microseconds: 1}, {Op: "bcast", Ranks: 2, Bytes: 64 << 10, Microseconds: 4}}
	if err := Plot(&svg, ".svg", "shm", results); err != nil || !strings.Contains(svg.String(), ">bcast<") || !strings.Contains(svg.String(), ">64K<") {
		t.Errorf("%v in\n%s", err, &svg)
	}
	if Plot(&svg, ".png", "shm", results[:1]) == nil {
		t.Error("drew a barrier, which has no size")
	}
}
