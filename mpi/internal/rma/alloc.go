package rma

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// buffers has the memory of MPI_Alloc_mem, and that which windows allocate.
var buffers = pool{source: sharedBuffers{}}

// sharedBuffers is the engine, which does not exist yet when the pool is made.
type sharedBuffers struct{}

func (sharedBuffers) Alloc(n int) ([]byte, error) { return core.Endpoint.Alloc(n) }
func (sharedBuffers) Release(buf []byte) error    { return core.Endpoint.Release(buf) }

//mpi:call MPI_Alloc_mem
func allocMem(size int, info *core.Info, result abi.Address) error {
	checkResult(result)
	if size < 0 {
		abi.Refuse(abi.ErrArg, "the size %d is negative", size)
	}
	block, err := buffers.take(size, alignmentOf(info))
	if err == nil {
		result.Store(addressOf(block))
	}
	return err
}

// Destructors often run after MPI_Finalize. The memory then stays until the process ends.
//
//mpi:anytime MPI_Free_mem
func freeMem(base abi.Address) {
	if base == 0 || core.CurrentPhase() == core.Finalized {
		return
	}
	if !buffers.give(base) {
		abi.Refuse(errBase, "the address %#x is not from MPI_Alloc_mem, or was freed", base)
	}
	buffers.retry()
}
