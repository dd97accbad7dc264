// Package env serves MPI's environment: starting and ending, errors and their handlers, info
// objects, attributes, and the integer forms of handles.
package env

//go:generate go run ../gen

import (
	"fmt"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	threadSingle   = abi.Named("MPI_THREAD_SINGLE")
	threadMultiple = abi.Named("MPI_THREAD_MULTIPLE")

	threadLevel int
	mainThread  uintptr
)

//mpi:anytime MPI_Init
func initialize(_, _ abi.Address) { start(threadSingle.Value) }

//mpi:anytime MPI_Init_thread
func initThread(_, _ abi.Address, required int, provided abi.Ints) {
	start(min(max(required, threadSingle.Value), threadMultiple.Value))
	if provided.Address != 0 {
		provided.Set(0, threadLevel)
	}
}

func start(level int) {
	if core.CurrentPhase() != core.Unstarted {
		abi.Refuse(abi.ErrOther, "MPI_Init has been called before")
	}
	threadLevel, mainThread = level, abi.C.Thread()
	core.Join(level == threadMultiple.Value)
	describeWorld()
}

//mpi:call MPI_Finalize
func finalize() error {
	for _, c := range []*core.Comm{core.Self, core.World} {
		if err := c.DeleteAttributes(); err != nil {
			return err
		}
	}
	core.Leave()
	return nil
}

//mpi:anytime MPI_Initialized
func initialized(flag abi.Out) { flag.SetFlag(core.CurrentPhase() != core.Unstarted) }

//mpi:anytime MPI_Finalized
func finalized(flag abi.Out) { flag.SetFlag(core.CurrentPhase() == core.Finalized) }

//mpi:call MPI_Query_thread
func queryThread(provided abi.Out) { provided.Set(threadLevel) }

//mpi:call MPI_Is_thread_main
func isThreadMain(flag abi.Out) { flag.SetFlag(abi.C.Thread() == mainThread) }

//mpi:anytime MPI_Abort
func abort(c *abi.Call, _ core.Handle[*core.Comm], code int) {
	core.Abort(code, core.Describe(c, fmt.Errorf("the program gave up, with the code %d", code)))
}
