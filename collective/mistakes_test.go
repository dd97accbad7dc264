package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestMistakesAreExplained(t *testing.T) {
	const site = " at collective/mistakes_test.go:"
	five := make([]float64, 5)
	for name, test := range map[string]struct {
		body collectivetest.Body // of rank 0, to which rank 1 sends five with tag 5
		want []string
	}{
		"tag": {func(ctx context.Context, c comm) error {
			_, err := collective.Recv(ctx, c, five, 1, 6)
			return err
		}, []string{"has left", "matched tag 6", "tag 5 is unreceived"}},
		"length": {func(ctx context.Context, c comm) error {
			_, err := collective.Recv(ctx, c, make([]float64, 2), 1, 5)
			return err
		}, []string{"5 x float64", "length is 2"}},
		"type": {func(ctx context.Context, c comm) error {
			_, err := collective.Recv(ctx, c, make([]affine, 9), 1, 5)
			return err
		}, []string{"5 x float64", "collective_test.affine"}},
		"argument": {func(ctx context.Context, c comm) error {
			return collective.Allreduce(ctx, c, nil, five, collective.Sum)
		}, []string{"in Allreduce" + site}},
		"forgotten bad send": {func(ctx context.Context, c comm) error {
			collective.Isend(c, five, 7, 0)
			_, err := collective.Recv(ctx, c, make([]float64, 5), 1, 5)
			return err
		}, []string{"never waited for", "rank 7 is not"}},
		"forgotten short receive": {func(ctx context.Context, c comm) error {
			_, err := c.Probe(ctx, 1, 5)
			collective.Irecv(c, []float64{}, 1, 5)
			return err
		}, []string{"never waited for", "longer than the buffer"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := newWorld(t, "inproc", 2, nil).Try(func(ctx context.Context, c comm) error {
				if c.Rank() == 0 {
					return test.body(ctx, c)
				}
				return collective.Send(ctx, c, five, 0, 5)
			})
			if err := mentions(err, test.want...); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCloseNamesAnUnfinishedCollective(t *testing.T) {
	w := newWorld(t, "inproc", 2, nil)
	w.Endpoints[0].World().Ibarrier()
	closed := make(chan error)
	go func() { closed <- w.Endpoints[0].Close(t.Context()) }()
	<-w.Endpoints[1].World().Done()
	if err := errors.Join(w.Endpoints[1].Close(t.Context()), mentions(<-closed, "Barrier() at collective/mistakes_test.go:", "Wait")); err != nil {
		t.Error(err)
	}
}

func TestAWildcardWaitsForEveryOtherRank(t *testing.T) {
	w := newWorld(t, "inproc", 3, nil)
	w.Run(func(ctx context.Context, c comm) (err error) {
		switch c.Rank() {
		case 0:
			whenBlocked(w.Endpoints[1], func() { err = same("awaited", w.Endpoints[1].Blocked()[0].Awaiting, []int{0, 2}) })
			return errors.Join(err, collective.Send(ctx, c, []int{}, 1, 0))
		case 1:
			_, err = collective.Recv(ctx, c, []int{}, collective.AnySource, 0)
		}
		return err
	})
}
