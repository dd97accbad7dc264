package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/derive"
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
	return c.derived(c.parent().Split(ctx, derive.Call{Name: splitLabel}, color, key))
}

// SplitByHost is collective, and gives each rank a Comm of the ranks on its host. On
// it, and on those made from it, [Share] gives every view or an error.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	group, err := c.Split(ctx, derive.FirstOnHost(c.endpoint.Engine, c.core), 0)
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
	return c.derived(c.parent().Dup(ctx, derive.Call{Name: name, Agreed: agreed, Tolerant: name == tolerantLabel}))
}

func (c *Comm) parent() derive.Comm { return derive.Comm{Engine: c.core} }

// derived returns the Comm of a child, or nil if there is none.
func (c *Comm) derived(child derive.Comm, err error) (*Comm, error) {
	if child.Engine == nil {
		return nil, err
	}
	derived := newComm(c.endpoint, child.Engine)
	derived.hostGroup = c.hostGroup
	return derived, nil
}
