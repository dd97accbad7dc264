package wires_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/ranktest"
)

// nextLine returns the line after its caller's, as reports give it.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("stall_test.go:", line+1)
}

// onTwo runs body on two ranks with host devices, and returns how the job failed.
func onTwo(t *testing.T, body func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer) error, options ...ranktest.Option) error {
	return ranktest.Try(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
		d := devicetest.Host(t, host.Config{})
		g, err := devicewire.Open(ctx, r.World, d, devicewire.Config{})
		if err != nil {
			return err
		}
		return body(ctx, g, devicetest.Stream(t, d), devicetest.Alloc(t, d, 1024))
	}, options...)
}

// Rank 1 never makes the call that rank 0 waits in.
func TestAStallNamesTheUsersCallAndLine(t *testing.T) {
	for want, call := range map[string]func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer, line *string) error{
		"devicewire.Allreduce(256 x float32, Sum)": func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer, line *string) error {
			*line = nextLine()
			return devicewire.Allreduce[float32](ctx, g, s, b, b, collective.Sum)
		},
		"devicewire.Recv(128 x int64, from 1)": func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer, line *string) error {
			*line = nextLine()
			return devicewire.Recv[int64](ctx, g, s, b, 1)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var line string
			err := onTwo(t, func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer) error {
				if g.Rank() == 1 {
					return g.Comm().Barrier(ctx)
				}
				return call(ctx, g, s, b, &line)
			}, ranktest.Configure(func(o *rankwire.Options) { o.StallTimeout = 2 * time.Second }))
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), line) {
				t.Errorf("want %s at %s in: %v", want, line, err)
			}
		})
	}
}

// Rank 1 leaves its loop early, and closes the group.
func TestAnEarlyCloseNamesBothUsersCalls(t *testing.T) {
	var lines [2]string
	err := onTwo(t, func(ctx context.Context, g *devicewire.Group, s device.Stream, b device.Buffer) error {
		if g.Rank() == 1 {
			lines[1] = nextLine()
			return cmp.Or(g.Close(ctx), g.Comm().Barrier(ctx))
		}
		lines[0] = nextLine()
		return devicewire.Bcast[float32](ctx, g, s, b, 0)
	})
	for _, want := range []string{"devicewire.Bcast(256 x float32, root 0)", lines[0], "devicewire.Close()", lines[1]} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Allreduce") {
			t.Errorf("want %s, and no Allreduce, in: %v", want, err)
		}
	}
}
