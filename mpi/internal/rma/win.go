// Package rma serves MPI's windows, their one-sided calls, and MPI_Alloc_mem.
//
// The engine moves the data and keeps the locks. This package checks the arguments, and keeps the
// epochs: which ranks the program may access now, and what must happen before the first access to each.
package rma

//go:generate go run ../gen

import (
	"errors"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// Win is an MPI_Win.
type Win struct {
	core.Object
	engine *engine.Window
	epochs
	storage

	flavor *abi.Constant
	hints  core.Hints
	freed  bool // but a request keeps it in the table
	// attributes has the values of the predefined ones, where C can point to them.
	attributes struct{ base, size, unit, flavor, model int }
}

// Wins is their table.
var Wins = core.NewTable[*Win]("Win", errWin, nil)

var (
	errAssert   = abi.Named("MPI_ERR_ASSERT")
	errAttach   = abi.Named("MPI_ERR_RMA_ATTACH")
	errBase     = abi.Named("MPI_ERR_BASE")
	errDisp     = abi.Named("MPI_ERR_DISP")
	errFlavor   = abi.Named("MPI_ERR_RMA_FLAVOR")
	errLockType = abi.Named("MPI_ERR_LOCKTYPE")
	errNoMem    = abi.Named("MPI_ERR_NO_MEM")
	errRange    = abi.Named("MPI_ERR_RMA_RANGE")
	errShared   = abi.Named("MPI_ERR_RMA_SHARED")
	errSize     = abi.Named("MPI_ERR_SIZE")
	errSync     = abi.Named("MPI_ERR_RMA_SYNC")
	errWin      = abi.Named("MPI_ERR_WIN")
)

// classified gives an error of the engine its class. The only argument that the engine is left to
// check is whether an access lies in attached memory.
func classified(err error) error {
	if err != nil && errors.Is(err, fault.ErrArgument) {
		return abi.Errorf(errRange, "%w", err)
	}
	return err
}

// member returns a target's rank, or engine.NoRank for MPI_PROC_NULL. It refuses any other.
func (w *Win) member(rank abi.Rank) int {
	if uint(rank) >= uint(len(w.targets)) && rank != abi.ProcNull {
		abi.Refuse(abi.ErrRank, "rank %d is not among the window's %d", rank.C(), len(w.targets))
	}
	return int(rank)
}

func (w *Win) rank() int { return w.engine.Comm().Rank() }

//mpi:call MPI_Win_free
func free(handle core.Ref[*Win]) error {
	w := handle.Get()
	if w.freed {
		abi.Refuse(errWin, "the window was freed")
	}
	if err := w.checkNoEpoch(); err != nil {
		return w.Own(err)
	}
	if err := w.DeleteAttributes(); err != nil {
		return err
	}
	err := w.Own(classified(call.FreeWindow(core.Forever, w.engine)))
	w.releaseMemory()
	w.freed = true
	handle.SetNull()
	w.Release()
	return err
}

//mpi:call MPI_Win_get_group
func getGroup(w *Win, group core.Ref[*core.Group]) {
	group.Set(core.NewGroup(w.engine.Comm().Members()))
}

//mpi:call MPI_Win_set_name
func setName(w *Win, name string) { w.SetName(name) }

//mpi:call MPI_Win_get_name
func getName(handle core.Handle[*Win], name abi.Address, length abi.Out) {
	if w := handle.GetOrNil(); w != nil {
		w.GetName(name, length)
	} else {
		(&core.Object{Name: "MPI_WIN_NULL"}).GetName(name, length)
	}
}

var (
	baseKey   = abi.Named("MPI_WIN_BASE")
	sizeKey   = abi.Named("MPI_WIN_SIZE")
	unitKey   = abi.Named("MPI_WIN_DISP_UNIT")
	flavorKey = abi.Named("MPI_WIN_CREATE_FLAVOR")
	modelKey  = abi.Named("MPI_WIN_MODEL")
)

func init() { core.WindowAttribute = attribute }

func attribute(handle abi.Word, key int) (core.Builtin, bool) {
	switch a := &Wins.Get(handle).attributes; key {
	case baseKey.Value:
		return core.Builtin{Value: &a.base, IsAddress: true}, true
	case sizeKey.Value:
		return core.Builtin{Value: &a.size}, true
	case unitKey.Value:
		return core.Builtin{Value: &a.unit}, true
	case flavorKey.Value:
		return core.Builtin{Value: &a.flavor}, true
	case modelKey.Value:
		return core.Builtin{Value: &a.model}, true
	}
	return core.Builtin{}, false
}
