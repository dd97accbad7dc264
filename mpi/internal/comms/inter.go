package comms

import (
	"slices"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Intercomm_create
func intercommCreate(local *core.Comm, leader int, peers core.Handle[*core.Comm], remoteLeader int, tag abi.Tag, result core.Ref[*core.Comm]) error {
	needIntra(local)
	needRank(leader, local.Size)
	var bridge derive.Bridge
	if local.Rank == leader {
		c := peers.Get()
		needRank(remoteLeader, c.Peers)
		if slices.Contains(local.Members(), c.PeerMembers()[remoteLeader]) {
			abi.Refuse(abi.ErrRank, "the remote leader, rank %d, is in the local group", remoteLeader)
		}
		bridge = derive.Bridge{Comm: c.Engine, Peer: c.Peer(abi.Rank(remoteLeader)), Tag: forLeaders.tag(tag)}
	}
	party := derive.Party{Comm: local.Engine, Ranks: derive.Sequence(local.Size), Leader: leader, Tag: forLocalGroup.tag(0)}
	made, err := party.Join(core.Forever, core.Endpoint.Engine, bridge, true)
	publish(result, made, local.Errhandler)
	return err
}

// With MPI_GROUP_EMPTY as either group, the call is local and makes nothing.
//
//mpi:call MPI_Intercomm_create_from_groups
func intercommFromGroups(local *core.Group, leader int, remote core.Handle[*core.Group], remoteLeader int, tag string,
	info *core.Info, errhandler core.Handle[*core.Errhandler], result core.Ref[*core.Comm],
) error {
	handler := handlerOf(errhandler)
	rank, member := local.RankOf(core.World.Rank)
	if other := core.Groups.Lookup(remote.Word); !member || other != nil && len(other.Members) == 0 {
		result.SetNull()
		return nil
	}
	needRank(leader, len(local.Members))
	party := derive.Party{Comm: core.World.Engine, Ranks: local.Members, Leader: leader, Tag: textTag(tag)}
	bridge := derive.Bridge{Comm: party.Comm, Tag: party.Tag}
	if rank == leader {
		others := remote.Get().Members
		needRank(remoteLeader, len(others))
		bridge.Peer = others[remoteLeader]
		if _, shared := local.RankOf(bridge.Peer); shared {
			abi.Refuse(abi.ErrGroup, "the remote leader is in the local group")
		}
	}
	made, err := party.Join(core.Forever, core.Endpoint.Engine, bridge, true)
	if child := publish(result, made, handler); child != nil {
		setInfo(child, info)
	}
	return raiseOn(handler, err)
}

var mergeCall = making("Intercomm_merge")

//mpi:call MPI_Intercomm_merge
func merge(c *core.Comm, high bool, result core.Ref[*core.Comm]) error {
	needInter(c)
	made, err := derive.Comm{Engine: c.Engine}.Split(core.Forever, mergeCall, 0, boolToInt(high))
	publish(result, made, c.Errhandler)
	return err
}
