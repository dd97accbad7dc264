package coll

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// role is a rank's part in a call that has a root.
type role struct {
	// The root has the buffer for all. A member has a buffer of its own, as the root of an
	// intracommunicator does too. The others in the root's group of an intercommunicator are neither.
	isRoot, isMember bool
	root             int // in the engine's communicator
	named            int // the root in its own group
}

// roleOf refuses a bad root.
func roleOf(root abi.Rank, c *core.Comm) role {
	if uint(root) < uint(c.Peers) {
		return role{isRoot: !c.Inter() && int(root) == c.Rank, isMember: true, root: c.FirstPeer + int(root), named: int(root)}
	}
	return roleInRootGroup(root, c)
}

func roleInRootGroup(root abi.Rank, c *core.Comm) role {
	if !c.Inter() || root != abi.Root && root != abi.ProcNull {
		abi.Refuse(abi.ErrRoot, "root %d is not among the communicator's %d ranks", root.C(), c.Peers)
	}
	if root == abi.Root {
		return role{isRoot: true, root: c.Engine.Rank(), named: c.Rank}
	}
	return role{root: -1, named: -1}
}

func (r role) standsBy() bool { return !r.isRoot && !r.isMember }

// standBy takes a place in the order of collectives, and exchanges nothing.
func standBy(name *names, c *core.Comm, form core.Form) error {
	var k engine.Collective
	k.Kind, k.Signature.Root = schedule.Sparse, -1
	return run(&k, name, c, form)
}

// bridge makes a call go from one group of an intercommunicator to the other.
func bridge(k *engine.Collective, c *core.Comm) {
	k.Bridge = schedule.Bridge{Kind: k.Kind, Split: c.Peers}
	if c.FirstPeer > 0 {
		k.Bridge.Split = c.Size
	}
	k.Kind = schedule.Bridged
}

// bridge is that function for a call with a root.
func (r role) bridge(k *engine.Collective, c *core.Comm) {
	bridge(k, c)
	k.Root, k.Signature.Root = r.root, r.named
}

// placeInEngine is the caller's among both groups of an intercommunicator.
func placeInEngine(c *core.Comm) call.Place {
	if c.Inter() {
		return call.Place{Rank: c.Engine.Rank(), Size: c.Size + c.Peers}
	}
	return c.Place
}
