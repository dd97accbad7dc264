package derive_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// ranks is enough for a tree of three levels.
const ranks = 12

var anyCall = derive.Call{Name: mismatch.NewLabel("Test")}

// connects checks that a communicator's messages come from some world ranks.
func connects(ctx context.Context, c derive.Comm, world int, members []int) error {
	got, err := c.Share(ctx, anyCall, []int{world})
	if err == nil && !slices.Equal(got, members) {
		err = fmt.Errorf("the members are %v, want %v", got, members)
	}
	return err
}

func TestAPartyFoundsACommunicator(t *testing.T) {
	members := []int{7, 3, 11, 0, 1, 2, 4, 10, 9, 8, 6}
	collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
		e := collective.EndpointOf(c)
		for leader := 0; leader < len(members) && slices.Contains(members, c.Rank()); leader += 5 {
			made, err := derive.Party{Comm: e.World(), Ranks: members, Leader: leader}.Found(ctx, e.Engine, false)
			if err != nil {
				return err
			}
			if err := connects(ctx, made, c.Rank(), members); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestTwoPartiesJoin(t *testing.T) {
	groups := [2][]int{{9, 1}, {11, 10, 8, 7, 6, 5, 4, 3, 2, 0}}
	collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
		e, own := collective.EndpointOf(c), 1
		if slices.Contains(groups[0], c.Rank()) {
			own = 0
		}
		party := derive.Party{Comm: e.World(), Ranks: groups[own], Leader: 1}
		made, err := party.Join(ctx, e.Engine, derive.Bridge{Comm: e.World(), Peer: groups[1-own][1]}, false)
		if err != nil {
			return err
		}
		return errors.Join(connects(ctx, made, c.Rank(), slices.Concat(groups[:]...)), connects(ctx, derive.Comm{Engine: made.Local}, c.Rank(), groups[own]))
	})
}

func TestEveryRankHearsWhyAHandshakeFailedAndTheNextWorks(t *testing.T) {
	collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
		e := collective.EndpointOf(c)
		party := derive.Party{Comm: e.World(), Ranks: derive.Sequence(ranks)}
		if c.Rank() == ranks-1 {
			party.Ranks[2], party.Ranks[3] = 3, 2
		}
		if _, err := party.Found(ctx, e.Engine, false); !errors.Is(err, fault.ErrMismatch) {
			return errors.Join(errors.New("there was no mismatch"), err)
		}
		party.Ranks = derive.Sequence(ranks)
		made, err := party.Found(ctx, e.Engine, false)
		if err != nil {
			return err
		}
		return connects(ctx, made, c.Rank(), party.Ranks)
	})
}
