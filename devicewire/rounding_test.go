package devicewire_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire"
)

// Rank 0 gives a number so large that adding 1 rounds back to it. Eight ranks give 1.
func TestSumsOfHalvesAreRoundedOnce(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		collectivetest.Run(t, 9, func(ctx context.Context, c *collective.Comm) error {
			g, err := devicewire.Open(ctx, c, open(), devicewire.Config{Drivers: []devicewire.Driver{devicewire.Staged{PieceBytes: 64 << 10}}})
			if err != nil {
				return err
			}
			for _, n := range []int{1, 20_003} { // every rank sums all, or each a share
				err = errors.Join(err, sumOnes(ctx, g, n, 256, collective.NewBFloat16), sumOnes(ctx, g, n, 2048, collective.NewFloat16))
			}
			return errors.Join(err, g.Close(ctx))
		})
	})
}

func sumOnes[H comparable](ctx context.Context, g *devicewire.Group, n int, large float32, half func(float32) H) error {
	values := slices.Repeat([]H{half(1)}, n)
	if g.Rank() == 0 {
		values = slices.Repeat([]H{half(large)}, n)
	}
	s, streamErr := g.Device().NewStream()
	b, allocErr := g.Device().Alloc(2 * n)
	if err := errors.Join(streamErr, allocErr); err != nil {
		return err
	}
	err := errors.Join(s.Upload(b, device.Bytes(values)), devicewire.Allreduce[H](ctx, g, s, b, b, collective.Sum),
		s.Download(device.Bytes(values), b), g.Sync(ctx, s))
	if err == nil && !slices.Equal(values, slices.Repeat([]H{half(large + 8)}, n)) {
		return fmt.Errorf("%v and eight ones, as %d x %T: the bits are %v, want %v", large, n, values[0], values[0], half(large+8))
	}
	return err
}
