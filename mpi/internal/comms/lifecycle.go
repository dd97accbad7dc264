package comms

import (
	"cmp"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// making describes the collective of a call that makes a communicator.
func making(name string) derive.Call {
	return derive.Call{Name: mismatch.NewLabel("MPI_" + name), Tolerant: true}
}

// publish gives the program a new communicator, and returns it. Where there is none, as after an
// error, that is MPI_COMM_NULL and nil.
func publish(result core.Ref[*core.Comm], made derive.Comm, handler *core.Errhandler) (c *core.Comm) {
	switch {
	case made.Engine == nil:
		result.SetNull()
		return nil
	case made.Local == nil:
		c = core.NewComm(made.Engine)
	default:
		c = core.NewIntercomm(made.Engine, made.Local)
	}
	c.SetErrhandler(handler)
	result.SetNew(c)
	return c
}

var dupCall = making("Comm_dup")

//mpi:call MPI_Comm_dup MPI_Comm_idup
func dup(c *core.Comm, result core.Ref[*core.Comm], form core.Form) error {
	return dupWithInfo(c, nil, result, form)
}

// The duplicate is complete when the call returns. Its request only waits until every member has one.
//
//mpi:call MPI_Comm_dup_with_info MPI_Comm_idup_with_info
func dupWithInfo(c *core.Comm, info *core.Info, result core.Ref[*core.Comm], form core.Form) error {
	made, request := c.Engines().StartDup(dupCall)
	child := publish(result, made, c.Errhandler)
	setInfo(child, info)
	arrange(child, c.Topology)
	copyErr := child.CopyAttributes(&c.Object)
	if copyErr != nil {
		result.SetNull()
	}
	return form.Hand(&c.Object, core.Work{First: request, Finish: func(_ *abi.Receipt, err error) error {
		switch {
		case copyErr != nil:
			child.Release()
		case err != nil && form.Blocking():
			_ = child.DeleteAttributes() // the first error says more
			child.Release()
			result.SetNull()
		case err != nil: // the program has the handle, and can only free it
			made.Free()
		}
		return cmp.Or(copyErr, err)
	}})
}

// Requests retain their communicator, so its pending operations go on.
//
//mpi:call MPI_Comm_free
func free(comm core.Ref[*core.Comm]) error {
	c := comm.Get()
	if err := mayFree(c); err != nil {
		return err
	}
	if err := c.DeleteAttributes(); err != nil {
		return err
	}
	comm.SetNull()
	c.Release()
	return nil
}

func mayFree(c *core.Comm) error {
	if c.Predefined() {
		return c.Own(abi.Errorf(abi.ErrComm, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed"))
	}
	return nil
}

var disconnectLabel = mismatch.NewLabel("MPI_Comm_disconnect")

//mpi:call MPI_Comm_disconnect
func disconnect(comm core.Ref[*core.Comm]) error {
	c := comm.Get()
	if err := mayFree(c); err != nil {
		return err
	}
	c.AwaitOrphans()
	var k engine.Collective
	call.Barrier(&k)
	k.Signature.Name = disconnectLabel
	if err := c.Engine.Do(core.Forever, &k); err != nil {
		return c.Own(err)
	}
	return free(comm)
}
