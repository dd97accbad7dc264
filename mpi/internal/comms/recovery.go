package comms

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	errRevokedByProgram = errors.New("the program called MPIX_Comm_revoke")
	errAbsent           = errors.New("it took no part in an agreement")
	agreeLabel          = mismatch.NewLabel("Agree")
)

//mpi:call MPIX_Comm_revoke
func revoke(c *core.Comm) { c.Engine.Revoke(errRevokedByProgram) }

//mpi:call MPIX_Comm_is_revoked
func isRevoked(c *core.Comm, flag abi.Out) { flag.SetFlag(c.Engine.Revoked()) }

// acknowledge brings the list of a communicator's dead members up to date, and acknowledges the first
// n. It returns the list, and the part that is acknowledged now.
func acknowledge(c *core.Comm, n int) (failed, acknowledged []int) {
	r := &c.Recovery
	r.Lock()
	defer r.Unlock()
	for _, rank := range c.Engine.Failed() {
		if member := c.Engine.Members()[rank]; !slices.Contains(r.Failed, member) {
			r.Failed = append(r.Failed, member)
		}
	}
	r.Acknowledged = max(r.Acknowledged, min(n, len(r.Failed)))
	c.Engine.Acknowledge(r.Acknowledged)
	return slices.Clip(r.Failed), slices.Clip(r.Failed[:r.Acknowledged])
}

//mpi:call MPIX_Comm_get_failed
func getFailed(c *core.Comm, group core.Ref[*core.Group]) {
	failed, _ := acknowledge(c, 0)
	group.Set(core.NewGroup(failed))
}

//mpi:call MPIX_Comm_ack_failed
func ackFailed(c *core.Comm, n int, count abi.Out) {
	needCount("failures to acknowledge", n)
	_, acknowledged := acknowledge(c, n)
	count.Set(len(acknowledged))
}

//mpi:call MPIX_Comm_failure_ack
func failureAck(c *core.Comm) { acknowledge(c, len(c.Engine.Members())) }

//mpi:call MPIX_Comm_failure_get_acked
func failureGetAcked(c *core.Comm, group core.Ref[*core.Group]) {
	_, acknowledged := acknowledge(c, 0)
	group.Set(core.NewGroup(acknowledged))
}

func nextMeeting(c *core.Comm) derive.Meeting {
	return c.Recovery.Meetings.Next(core.Endpoint, c.Engines())
}

//mpi:call MPIX_Comm_shrink
func shrink(c *core.Comm, result core.Ref[*core.Comm]) error {
	made, err := nextMeeting(c).Shrink(core.Forever)
	publish(result, made, c.Errhandler)
	return err
}

//mpi:call MPIX_Comm_agree MPIX_Comm_iagree
func agree(c *core.Comm, flag abi.Out, form core.Form) error {
	_, acknowledged := acknowledge(c, 0)
	meeting, own := nextMeeting(c), castVote(flag.Get(), acknowledged)
	var votes [][]byte
	hold := func() (err error) {
		votes, err = meeting.Hold(core.Forever, agreeLabel.Text, own)
		return err
	}
	finish := func(_ *abi.Receipt, err error) error {
		if err != nil {
			return err
		}
		flag.Set(conjunction(votes[c.FirstPeer:][:c.Peers]))
		return surprise(c, votes)
	}
	if form.Blocking() {
		return finish(nil, hold())
	}
	w := core.Go(agreeLabel, hold)
	w.Finish = finish
	return form.Hand(&c.Object, w)
}

// A vote is a row of 32-bit words: a rank's flag, and then the deaths that it has acknowledged.
const voteWord = 4

func castVote(flag int, acknowledged []int) (vote []byte) {
	for _, word := range slices.Concat([]int{flag}, acknowledged) {
		vote = binary.LittleEndian.AppendUint32(vote, uint32(word))
	}
	return vote
}

func wordOf(vote []byte) int { return int(int32(binary.LittleEndian.Uint32(vote))) }

func acknowledges(vote []byte, member int) bool {
	for word := range slices.Chunk(vote[voteWord:], voteWord) {
		if wordOf(word) == member {
			return true
		}
	}
	return false
}

// conjunction is the bitwise and of the live ranks' flags.
func conjunction(votes [][]byte) int {
	flag := -1
	for _, vote := range votes {
		if vote != nil {
			flag &= wordOf(vote)
		}
	}
	return flag
}

// surprise returns the error, which is the same on all ranks, for a death that not all of them had
// acknowledged. It sees to it that they can do so next.
func surprise(c *core.Comm, votes [][]byte) (err error) {
	for rank, member := range c.Engine.Members() {
		if votes[rank] != nil {
			continue
		}
		core.Endpoint.RankFailed(member, errAbsent)
		if err == nil && slices.ContainsFunc(votes, func(vote []byte) bool { return vote != nil && !acknowledges(vote, member) }) {
			err = &fault.RankFailedError{Rank: member, Host: core.Endpoint.Host(member), Cause: errAbsent}
		}
	}
	return err
}
