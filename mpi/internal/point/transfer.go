// Package point serves MPI's point-to-point calls, and those that complete requests.
package point

//go:generate go run ../gen

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// transfer is one side of a message.
type transfer struct {
	comm  *core.Comm
	data  layout.Region
	route engine.Route
}

// elementOf is the type that the engine compares. Other libraries compare none, and working programs
// rely on that, so only a strict job does.
func elementOf(buf core.Buffer) datatype.Type {
	if core.Endpoint.Strict() && buf.Count > 0 {
		return buf.Type.Element()
	}
	return datatype.Bytes
}

func (t *transfer) to(buf core.Buffer, dest abi.Rank, tag abi.Tag, c *core.Comm) {
	if tag == abi.AnyTag {
		abi.Refuse(abi.ErrTag, "a send cannot have the tag MPI_ANY_TAG")
	}
	t.comm, t.route.Type, t.route.Peer, t.route.Tag = c, elementOf(buf), c.Peer(dest), int(tag)
	buf.Locate(&t.data)
}

func (t *transfer) from(buf core.Buffer, source abi.Rank, tag abi.Tag, c *core.Comm) {
	t.comm, t.route.Type, t.route.Peer, t.route.Tag = c, elementOf(buf), c.Source(source), int(tag)
	buf.Locate(&t.data)
}

func (t *transfer) isend(synchronous bool) engine.Request {
	if t.data.Layout == nil && !synchronous {
		return t.comm.Engine.Isend(t.data.Memory, t.route)
	}
	return t.comm.Engine.IsendRegion(t.data, t.route, synchronous)
}

func (t *transfer) irecv() engine.Request {
	if t.data.Layout == nil {
		return t.comm.Engine.Irecv(t.data.Memory, t.route, nil)
	}
	return t.comm.Engine.IrecvRegion(t.data, t.route)
}

func (t *transfer) startRecv() core.Work { return core.Work{First: t.irecv(), Receiver: t.comm} }

// A ready send is an ordinary one: its receive is posted, so it matches at once.
//
//mpi:call MPI_Send MPI_Isend MPI_Send_init MPI_Rsend MPI_Irsend MPI_Rsend_init
func send(buf core.Buffer, dest abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) error {
	var t transfer
	t.to(buf, dest, tag, c)
	if form.Blocking() && t.data.Layout == nil {
		return c.Engine.Send(core.Forever, t.data.Memory, t.route)
	}
	return t.send(form, false)
}

//mpi:call MPI_Ssend MPI_Issend MPI_Ssend_init
func ssend(buf core.Buffer, dest abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) error {
	var t transfer
	t.to(buf, dest, tag, c)
	return t.send(form, true)
}

func (t *transfer) send(form core.Form, synchronous bool) error {
	switch form.Mode {
	case abi.Blocking:
		return t.comm.Engine.SendRegion(core.Forever, t.data, t.route, synchronous)
	case abi.Immediate:
		form.HandOne(&t.comm.Object, t.isend(synchronous), nil)
		return nil
	}
	kept := *t
	return form.Run(&t.comm.Object, func() (core.Work, error) { return core.Work{First: kept.isend(synchronous)}, nil })
}

//mpi:call MPI_Recv MPI_Irecv MPI_Recv_init
func recv(buf core.Buffer, source abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) (err error) {
	var t transfer
	t.from(buf, source, tag, c)
	var s engine.Status
	switch {
	case form.Mode == abi.Immediate:
		form.HandOne(&c.Object, t.irecv(), c)
		return nil
	case form.Mode == abi.Persistent:
		kept := t
		return form.Run(&c.Object, func() (core.Work, error) { return kept.startRecv(), nil })
	case t.data.Layout == nil:
		s, err = c.Engine.Recv(core.Forever, t.data.Memory, t.route, nil)
	default:
		s, err = c.Engine.RecvRegion(core.Forever, t.data, t.route)
	}
	form.Status.Set(c.Receipt(s))
	return err
}

//mpi:call MPI_Sendrecv MPI_Isendrecv
func sendrecv(src core.Buffer, dest abi.Rank, sendTag abi.Tag, dst core.Buffer, source abi.Rank, recvTag abi.Tag, c *core.Comm, form core.Form) (err error) {
	var out, in transfer
	out.to(src, dest, sendTag, c)
	in.from(dst, source, recvTag, c)
	var s engine.Status
	switch {
	case !form.Blocking():
		if layout.Overlap(in.data, out.data) {
			out.data = packedCopy(out.data)
		}
		w := in.startRecv()
		w.Others = []engine.Request{out.isend(false)}
		return form.Hand(&c.Object, w)
	case out.data.Layout == nil && in.data.Layout == nil:
		s, err = c.Engine.Sendrecv(core.Forever, out.data.Memory, out.route, in.data.Memory, in.route)
	default:
		s, err = c.Engine.SendrecvRegion(core.Forever, out.data, out.route, in.data, in.route)
	}
	form.Status.Set(c.Receipt(s))
	return err
}

//mpi:call MPI_Sendrecv_replace MPI_Isendrecv_replace
func sendrecvReplace(buf core.Buffer, dest abi.Rank, sendTag abi.Tag, source abi.Rank, recvTag abi.Tag, c *core.Comm, form core.Form) error {
	return sendrecv(buf, dest, sendTag, buf, source, recvTag, c, form)
}

func packedCopy(data layout.Region) layout.Region {
	packed := make([]byte, data.Len)
	data.Pack(packed, 0)
	return layout.Plain(packed)
}
