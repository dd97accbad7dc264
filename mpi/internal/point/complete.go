package point

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Wait
func wait(handle core.Ref[*core.Request], status abi.Status) error {
	r := core.RequestAt(handle.Word())
	if !r.Active() {
		setEmpty(status)
		return nil
	}
	r.Wait()
	return r.Complete(handle, status)
}

//mpi:call MPI_Test
func test(c *abi.Call, handle core.Ref[*core.Request], flag abi.Out, status abi.Status) error {
	return list{handles: handle, count: 1}.testOne(c, core.RequestAt(handle.Word()), flag, status)
}

//mpi:call MPI_Request_get_status
func getStatus(c *abi.Call, handle core.Handle[*core.Request], flag abi.Out, status abi.Status) error {
	return list{keep: true}.testOne(c, core.RequestAt(handle.Word), flag, status)
}

func (l list) testOne(c *abi.Call, r *core.Request, flag abi.Out, status abi.Status) error {
	done := !r.Active() || r.Test(true)
	flag.SetFlag(done)
	if !done {
		l.foundNothing(c, flag)
		return nil
	}
	return l.finish(0, r, status)
}

//mpi:call MPI_Waitall
func waitall(count int, handles core.Ref[*core.Request], statuses abi.Status) error {
	return listOf(count, handles, false).waitAll(statuses)
}

//mpi:call MPI_Testall
func testall(c *abi.Call, count int, handles core.Ref[*core.Request], flag abi.Out, statuses abi.Status) error {
	return listOf(count, handles, false).testAll(c, flag, statuses)
}

//mpi:call MPI_Request_get_status_all
func getStatusAll(c *abi.Call, count int, handles core.Ref[*core.Request], flag abi.Out, statuses abi.Status) error {
	return listOf(count, handles, true).testAll(c, flag, statuses)
}

//mpi:call MPI_Waitany
func waitany(count int, handles core.Ref[*core.Request], index abi.Out, status abi.Status) error {
	_, err := listOf(count, handles, false).one(true, index, status)
	return err
}

//mpi:call MPI_Testany
func testany(c *abi.Call, count int, handles core.Ref[*core.Request], index, flag abi.Out, status abi.Status) error {
	return listOf(count, handles, false).testAny(c, index, flag, status)
}

//mpi:call MPI_Request_get_status_any
func getStatusAny(c *abi.Call, count int, handles core.Ref[*core.Request], index, flag abi.Out, status abi.Status) error {
	return listOf(count, handles, true).testAny(c, index, flag, status)
}

//mpi:call MPI_Waitsome
func waitsome(c *abi.Call, count int, handles core.Ref[*core.Request], done abi.Out, indices abi.Ints, statuses abi.Status) error {
	return listOf(count, handles, false).some(c, true, done, indices, statuses)
}

//mpi:call MPI_Testsome
func testsome(c *abi.Call, count int, handles core.Ref[*core.Request], done abi.Out, indices abi.Ints, statuses abi.Status) error {
	return listOf(count, handles, false).some(c, false, done, indices, statuses)
}

//mpi:call MPI_Request_get_status_some
func getStatusSome(c *abi.Call, count int, handles core.Ref[*core.Request], done abi.Out, indices abi.Ints, statuses abi.Status) error {
	return listOf(count, handles, true).some(c, false, done, indices, statuses)
}
