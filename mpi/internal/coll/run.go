// Package coll serves MPI's collectives, in all their forms.
//
// Each function checks its arguments, describes one [engine.Collective], and gives it to run. Data
// that is only moved counts in bytes, so ranks may describe it with any datatypes. Every call is a
// single schedule of the engine, also on an intercommunicator, and so goes on whatever the program does.
package coll

//go:generate go run ../gen

import (
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// names has a collective's name in each mode. Calls in different modes do not match.
type names [3]*mismatch.Label

func namesOf(name string) *names {
	return &names{
		abi.Blocking:   mismatch.NewLabel("MPI_" + name),
		abi.Immediate:  mismatch.NewLabel("MPI_I" + strings.ToLower(name)),
		abi.Persistent: mismatch.NewLabel("MPI_" + name + "_init"),
	}
}

// run ends a call of any form. A request retains the held objects.
func run(k *engine.Collective, name *names, c *core.Comm, form core.Form, held ...*core.Object) error {
	k.Signature.Name = name[form.Mode]
	switch form.Mode {
	case abi.Blocking:
		return c.Engine.Do(core.Forever, k)
	case abi.Immediate:
		return hand(core.Work{First: c.Engine.Start(k)}, c, form, held)
	}
	return persist(keep(k), c, form, held)
}

func hand(w core.Work, c *core.Comm, form core.Form, held []*core.Object) error {
	if len(held) == 0 {
		return form.Hand(&c.Object, w)
	}
	started := w // only this path allocates
	return form.Run(&c.Object, func() (core.Work, error) { return started, nil }, held...)
}

// persist makes a persistent request. Ranks may start theirs in different orders, so each has a
// communicator of its own.
func persist(k *engine.Collective, c *core.Comm, form core.Form, held []*core.Object) error {
	own, err := core.Duplicate(c.Engine, k.Signature.Name)
	if err != nil {
		return err
	}
	private := core.Comms.Add(core.NewComm(own))
	defer private.Release()
	start := func() (core.Work, error) { return core.Work{First: own.Start(k)}, nil }
	return form.Run(&c.Object, start, append(slices.Clone(held), &private.Object)...)
}

// keep returns a copy of a call that shares no list with it.
func keep(k *engine.Collective) *engine.Collective {
	kept := *k
	kept.DstCounts, kept.SrcCounts = slices.Clone(k.DstCounts), slices.Clone(k.SrcCounts)
	kept.In, kept.Out = slices.Clone(k.In), slices.Clone(k.Out)
	if k.Blocks != nil {
		kept.Blocks = &engine.Blocks{Dst: slices.Clone(k.Blocks.Dst), Src: slices.Clone(k.Blocks.Src)}
	}
	return &kept
}

// given is how a report of a mismatch describes some items. A negative count leaves only their type.
func given(count int, t *core.Datatype) mismatch.Given {
	if name := t.Constant(); name != "" {
		return mismatch.Given{Count: count, Type: name}
	}
	return givenDerived(count, t)
}

func givenDerived(count int, t *core.Datatype) mismatch.Given {
	if basic := t.Basic(); basic != nil && t.Size() > 0 {
		return mismatch.Given{Count: count * (t.Size() / basic.Size()), Type: basic.Constant()}
	}
	return mismatch.Given{Count: count * t.Size(), Type: "byte"}
}
