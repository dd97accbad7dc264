package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestNewGraphToFindsTheSources(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		destinations := [][]int{{2, collective.NoRank, 2}, {}, {2, 0}}[c.Rank()]
		g, err := collective.NewGraphTo(ctx, c, destinations)
		if err != nil {
			return err
		}
		return errors.Join(same("sources", g.Sources(), [][]int{{2}, {}, {0, 0, 2}}[c.Rank()]), same("destinations", g.Destinations(), destinations))
	})
}

func TestABadGraphFailsOnEveryRank(t *testing.T) {
	for text, sources := range map[string][]int{"rank 2 has rank 0 among its sources 2 times": {0, 0}, "rank 3 is not among": {3}} {
		collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
			_, err := collective.NewGraph(ctx, c, [][]int{nil, nil, sources}[c.Rank()], [][]int{{2}, nil, nil}[c.Rank()])
			return errors.Join(is(err, collective.ErrArgument), mentions(err, text))
		})
	}
}

// Ranks 2 and 3 start only once ranks 0 and 1 have finished.
func TestAGraphWaitsOnlyForNeighbours(t *testing.T) {
	everywhere(t, 4, func(ctx context.Context, c comm) error {
		me := c.Rank()
		g, err := collective.NewGraphTo(ctx, c, []int{me ^ 1})
		if err == nil && me >= 2 {
			err = drop(collective.Recv(ctx, c, []int{}, me-2, 0))
		}
		if err != nil {
			return err
		}
		in := make([][]int, 1)
		err = collective.NeighborSlices(ctx, g, in, [][]int{filled(4096+me, me)})
		if me < 2 {
			err = errors.Join(err, collective.Send(ctx, c, []int{}, me+2, 0))
		}
		return errors.Join(err, same("slice", in[0], filled(4096+(me^1), me^1)))
	})
}

func TestNeighboursThatDisagreeOnACount(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) error {
		g, err := collective.NewGraphTo(ctx, c, []int{peerOf(c)})
		if err != nil {
			return err
		}
		err = collective.NeighborExchange(ctx, g, make([]int, 3), []int{3}, make([]int, 2), []int{2})
		return errors.Join(is(err, collective.ErrMismatch), mentions(err, "sent 16 bytes"))
	})
}
