package point

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// requestOf refuses MPI_REQUEST_NULL too.
func requestOf(handle abi.Word) *core.Request {
	core.Requests.Get(handle)
	return core.RequestAt(handle)
}

//mpi:call MPI_Start
func start(handle core.Ref[*core.Request]) error { return requestOf(handle.Word()).Start() }

//mpi:call MPI_Startall
func startall(count int, handles core.Ref[*core.Request]) error {
	for i := range listOf(count, handles, false).count {
		if err := start(handles.At(i)); err != nil {
			return err
		}
	}
	return nil
}

//mpi:call MPI_Request_free
func requestFree(handle core.Ref[*core.Request]) error {
	r := requestOf(handle.Word())
	handle.SetNull()
	if g, is := r.Special.(*generalized); is {
		return g.letGo()
	}
	return r.Free()
}

//mpi:call MPI_Cancel
func cancel(handle core.Ref[*core.Request]) error { return requestOf(handle.Word()).Cancel() }

//mpi:call MPIX_Request_is_complete
func isComplete(handle core.Handle[*core.Request]) abi.Word {
	if r := core.RequestAt(handle.Word); r.Active() && !r.Test(false) {
		return 0
	}
	return 1
}

//mpi:anytime MPI_Test_cancelled
func testCancelled(status abi.Status, flag abi.Out) { flag.SetFlag(status.Cancelled()) }

//mpi:anytime MPI_Status_set_cancelled
func setCancelled(status abi.Status, flag bool) { status.SetCount(status.Bytes(), flag) }

//mpi:anytime MPI_Status_get_source
func getSource(status abi.Status, source abi.Out) { source.Set(int(*status.Source())) }

//mpi:anytime MPI_Status_set_source
func setSource(status abi.Status, source int) { *status.Source() = int32(source) }

//mpi:anytime MPI_Status_get_tag
func getTag(status abi.Status, tag abi.Out) { tag.Set(int(*status.Tag())) }

//mpi:anytime MPI_Status_set_tag
func setTag(status abi.Status, tag int) { *status.Tag() = int32(tag) }

//mpi:anytime MPI_Status_get_error
func getError(status abi.Status, code abi.Out) { code.Set(int(*status.Code())) }

//mpi:anytime MPI_Status_set_error
func setError(status abi.Status, code int) { *status.Code() = int32(code) }
