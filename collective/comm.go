package collective

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Comm is a group of ranks, numbered from 0, whose messages are apart from every
// other Comm's.
type Comm struct {
	group      *engine.Group
	endpoint   *Endpoint
	rank, size int
	withdrawn  uint64 // the number of a meeting that was cancelled with no effect, or 0
}

// Rank returns this rank's number in the Comm.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.size }

// WorldRank translates a rank of the Comm to its rank in the whole job.
func (c *Comm) WorldRank(rank int) int { return c.group.Members()[rank] }

// Host returns the name of a rank's host.
func (c *Comm) Host(rank int) string { return c.endpoint.engine.Hosts[c.WorldRank(rank)] }

// Err says why the Comm has failed, or is nil.
func (c *Comm) Err() error { return c.group.Err() }

// Done returns a channel that is closed when the Comm fails or is freed.
func (c *Comm) Done() <-chan struct{} { return c.group.Done() }

// Revoke fails every call on the Comm, now and later, on all its ranks. It is not
// collective, and does nothing if the Comm has failed already.
func (c *Comm) Revoke(cause error) { c.group.Revoke(cmp.Or(cause, errors.New("no cause given"))) }

// Free releases the Comm on this rank. If calls on it are unfinished, it revokes
// the Comm first. Peers that go on waiting for this rank on it get an error.
func (c *Comm) Free() { c.group.Free() }

// Span begins a span in the job's trace, at no cost if there is no trace:
//
//	defer c.Span("halo").End()
func (c *Comm) Span(name string) Span { return c.group.Span(name) }

var (
	barrierLabel  = engine.NewLabel("Barrier")
	splitLabel    = engine.NewLabel("Split")
	dupLabel      = engine.NewLabel("Dup")
	tolerantLabel = engine.NewLabel("DupTolerant")
)

func barrier(call *engine.Call, name *engine.Label) {
	call.Signature.Name, call.Signature.Root, call.Kind = name, -1, schedule.Barrier
}

// Barrier is collective, and returns once every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	var call engine.Call
	barrier(&call, barrierLabel)
	return c.group.Do(ctx, &call)
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	var call engine.Call
	barrier(&call, barrierLabel)
	return c.group.Start(&call)
}

// Split is collective. Ranks that give the same color get a new Comm, in which
// they are ordered by key and then by their old ranks. A negative color gets nil.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	all := make([][2]int, c.size)
	var call engine.Call
	allgather(&call, splitLabel, c, all, [][2]int{{color, key}})
	if err := c.group.Do(ctx, &call); err != nil || color < 0 {
		return nil, err
	}
	var ranks []int
	for rank := range all {
		if all[rank][0] == color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(all[a][1], all[b][1]) })
	return c.endpoint.comm(c.group.Derive(color, ranks, false)), nil
}

// SplitByHost is collective, and gives each rank a Comm of the ranks on its host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	first := 0
	for c.Host(first) != c.Host(c.rank) {
		first++
	}
	return c.Split(ctx, first, 0)
}

// Dup is collective, and returns a new Comm of the same ranks.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) { return c.dup(ctx, dupLabel) }

// DupTolerant is [Comm.Dup] for services. On the new Comm a member's death fails
// the collectives and the transfers with that member, but not those between live
// ranks. Its waiting receives are not reported as stalls.
func (c *Comm) DupTolerant(ctx context.Context) (*Comm, error) { return c.dup(ctx, tolerantLabel) }

func (c *Comm) dup(ctx context.Context, name *engine.Label, agreed ...int) (*Comm, error) {
	var call engine.Call
	barrier(&call, name)
	if agreed != nil {
		sameCounts(&call, -1, agreed)
	}
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	ranks := make([]int, c.size)
	for i := range ranks {
		ranks[i] = i
	}
	return c.endpoint.comm(c.group.Derive(0, ranks, name == tolerantLabel)), nil
}
