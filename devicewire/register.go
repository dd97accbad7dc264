package devicewire

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// Register lets peers on the same device read any part of b in place, which
// saves a copy on the ipc wire. It is collective; a rank with nothing to add
// gives an empty buffer. The memory must stay allocated, at its address, until
// Deregister has succeeded or Close has returned.
func (g *Group) Register(ctx context.Context, b device.Buffer) error {
	var problem error
	if b.Len < 0 || slices.ContainsFunc(g.registered, b.Overlaps) {
		problem = fmt.Errorf("%v is not a buffer, or overlaps one that is registered", b)
	}
	err := g.changeRegistry(ctx, kindRegister, b, problem, Registrar.Register)
	if err == nil && b.Len > 0 {
		g.registered = append(g.registered, b)
	}
	return err
}

// Deregister undoes [Group.Register] of the same buffer. It is collective.
func (g *Group) Deregister(ctx context.Context, b device.Buffer) error {
	var problem error
	i := slices.Index(g.registered, b)
	if b.Len != 0 && i < 0 {
		problem = fmt.Errorf("%v is not registered", b)
	}
	err := g.changeRegistry(ctx, kindDeregister, b, problem, Registrar.Deregister)
	if err == nil && i >= 0 {
		g.registered = slices.Delete(g.registered, i, i+1)
	}
	return err
}

func (g *Group) changeRegistry(ctx context.Context, kind Kind, b device.Buffer, problem error, change func(Registrar, context.Context, device.Buffer) error) error {
	c := call{Operation: Operation{Kind: kind}}
	if err := g.enter(ctx, &c); err != nil {
		return err
	}
	defer g.leave()
	if err := g.compare(ctx, argumentError(problem), c); err != nil {
		return err
	}
	if r, ok := g.wire.(Registrar); ok {
		defer g.stopTimeout(g.startTimeout())
		return g.fail(change(r, ctx, b))
	}
	return nil
}
