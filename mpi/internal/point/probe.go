package point

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// Message is an MPI_Message.
type Message struct {
	core.Object
	comm    *core.Comm
	claimed *engine.Claimed // nil for MPI_MESSAGE_NO_PROC
}

// Messages is their table.
var Messages = core.NewTable("Message", abi.ErrRequest, func(string) *Message { return noMessage })

var (
	noMessage = &Message{comm: core.Self}
	noReceipt = abi.Receipt{Source: engine.NoRank, Tag: engine.AnyTag}
)

//mpi:call MPI_Probe
func probe(source abi.Rank, tag abi.Tag, c *core.Comm, status abi.Status) error {
	_, err := look(source, tag, c, true, status)
	return err
}

//mpi:call MPI_Iprobe
func iprobe(call *abi.Call, source abi.Rank, tag abi.Tag, c *core.Comm, flag abi.Out, status abi.Status) error {
	found, err := look(source, tag, c, false, status)
	flag.SetFlag(found)
	if !found && err == nil {
		core.FoundNothing(call, nil, flag)
	}
	return err
}

func look(source abi.Rank, tag abi.Tag, c *core.Comm, block bool, status abi.Status) (bool, error) {
	if source == abi.ProcNull {
		status.Set(noReceipt)
		return true, nil
	}
	s, found, err := c.Engine.Probe(core.Forever, c.Source(source), int(tag), block)
	if found {
		status.Set(c.Receipt(s))
	}
	return found, err
}

//mpi:call MPI_Mprobe
func mprobe(source abi.Rank, tag abi.Tag, c *core.Comm, message core.Ref[*Message], status abi.Status) error {
	m, err := claim(source, tag, c, true, status)
	message.Set(m)
	return err
}

//mpi:call MPI_Improbe
func improbe(source abi.Rank, tag abi.Tag, c *core.Comm, flag abi.Out, message core.Ref[*Message], status abi.Status) error {
	m, err := claim(source, tag, c, false, status)
	flag.SetFlag(m != nil)
	message.Set(m)
	return err
}

func claim(source abi.Rank, tag abi.Tag, c *core.Comm, block bool, status abi.Status) (*Message, error) {
	if source == abi.ProcNull {
		status.Set(noReceipt)
		return noMessage, nil
	}
	claimed, s, err := c.Engine.Claim(core.Forever, c.Source(source), int(tag), block)
	if claimed == nil {
		return nil, err
	}
	status.Set(c.Receipt(s))
	c.Retain()
	return Messages.Add(&Message{comm: c, claimed: claimed}), nil
}

//mpi:call MPI_Mrecv MPI_Imrecv
func mrecv(buf core.Buffer, handle core.Ref[*Message], form core.Form) error {
	m := handle.Get()
	handle.SetNull()
	if m == noMessage {
		return recv(buf, abi.ProcNull, abi.AnyTag, m.comm, form)
	}
	defer m.comm.Release()
	m.Release()
	w := core.Work{First: m.claimed.Irecv(buf.Region(), elementOf(buf)), Receiver: m.comm}
	return m.comm.Own(form.Hand(&m.comm.Object, w))
}
