package collective

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

var (
	splitLabel    = mismatch.NewLabel("Split")
	dupLabel      = mismatch.NewLabel("Dup")
	tolerantLabel = mismatch.NewLabel("DupTolerant")
)

// Split is collective. Ranks that give the same color get a new Comm, in which
// they are ordered by key and then by their old ranks. A negative color gets nil.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	all := make([][2]int, c.at.Size)
	var k engine.Collective
	call.Allgather(&k, c.at, typeOf[[2]int](), bufferOf(all), bufferOf([][2]int{{color, key}}))
	k.Signature.Name = splitLabel
	if color < 0 {
		return nil, c.core.Do(ctx, &k)
	}
	return c.derive(ctx, &k, color, func() (ranks []int) {
		for rank := range all {
			if all[rank][0] == color {
				ranks = append(ranks, rank)
			}
		}
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(all[a][1], all[b][1]) })
		return ranks
	})
}

// SplitByHost is collective, and gives each rank a Comm of the ranks on its host. On
// it, and on those made from it, [Share] gives every view or an error.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	first := 0
	for c.Host(first) != c.Host(c.at.Rank) {
		first++
	}
	group, err := c.Split(ctx, first, 0)
	if err == nil {
		group.hostGroup = true
	}
	return group, err
}

// Dup is collective, and returns a new Comm of the same ranks.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) { return c.dup(ctx, dupLabel) }

// DupTolerant is [Comm.Dup] for services. On the new Comm a member's death fails
// the collectives and the transfers with that member, but not those between live
// ranks. A receive that waits on it is reported as a stall only if it blocks the
// goroutine that joined the job.
func (c *Comm) DupTolerant(ctx context.Context) (*Comm, error) { return c.dup(ctx, tolerantLabel) }

// dup has the ranks compare some numbers, if there are any.
func (c *Comm) dup(ctx context.Context, name *mismatch.Label, agreed ...int) (*Comm, error) {
	var k engine.Collective
	call.Barrier(&k)
	k.Signature.Name = name
	if agreed != nil {
		call.SameCounts(&k, -1, agreed)
	}
	return c.derive(ctx, &k, 0, func() []int {
		ranks := make([]int, c.at.Size)
		for i := range ranks {
			ranks[i] = i
		}
		return ranks
	})
}

// derive runs the collective that makes a new Comm. No rank may be able to finish it
// before all have started it.
func (c *Comm) derive(ctx context.Context, k *engine.Collective, color int, ranks func() []int) (*Comm, error) {
	child := c.core.Reserve(color)
	if err := c.core.Do(ctx, k); err != nil {
		child.Free()
		return nil, err
	}
	child.Define(c.core, ranks(), k.Signature.Name == tolerantLabel)
	derived := newComm(c.endpoint, child)
	derived.hostGroup = c.hostGroup
	return derived, nil
}
