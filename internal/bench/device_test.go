package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
)

// Run checks every result, so this also shows that each device form is the
// operation that its name says.
func TestEveryOperationRunsOnADevice(t *testing.T) {
	ops := slices.DeleteFunc(Ops(), func(op string) bool { return op == "barrier" })
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		dev := host.New(host.Config{UUID: "shared"})
		g, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{ipc.Driver{}}})
		if err != nil {
			return err
		}
		results := 0
		for _, shared := range []bool{false, true} {
			o := Options{Ops: ops, Sizes: []int{8, 4000}, Budget: time.Microsecond, Shared: shared, Group: g}
			if err := Run(ctx, c, o, func(Result) { results++ }); err != nil {
				return err
			}
		}
		if err = g.Close(ctx); results != 4*len(ops) || dev.Stats().DeviceBytes != 0 {
			return fmt.Errorf("there are %d results, and %d bytes are left", results, dev.Stats().DeviceBytes)
		}
		return errors.Join(err, dev.Close())
	})
}

func TestTheTableShowsBusBandwidth(t *testing.T) {
	for op, want := range map[string]string{"allreduce": "3.000", "allgather": "6.000", "alltoall": "1.500", "bcast": "2.000"} {
		for _, tsv := range []bool{false, true} {
			var out strings.Builder
			table := NewTable(&out, tsv)
			table.Bus = true
			fmt.Fprintln(table, Result{op, 4, 2000, 1})
			if fields := strings.Fields(out.String()); fields[len(fields)-1] != want {
				t.Errorf("want a bus bandwidth of %s in:\n%s", want, &out)
			}
		}
	}
}
