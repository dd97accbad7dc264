package rma

import (
	"strconv"

	"github.com/rankwire/rankwire/mpi/internal/core"
)

const (
	noncontigKey = "alloc_shared_noncontig"
	alignmentKey = "mpi_minimum_memory_alignment"
)

// promises has the hints by which a program rules out some uses of a window, with their defaults. They
// are reported back, and change nothing: no access is made faster by them.
var promises = core.Hints{
	{Key: "no_locks", Value: "false"},
	{Key: "accumulate_ordering", Value: "rar,raw,war,waw"},
	{Key: "accumulate_ops", Value: "same_op_no_op"},
	{Key: "mpi_accumulate_granularity", Value: "0"},
	{Key: "same_size", Value: "false"},
	{Key: "same_disp_unit", Value: "false"},
}

//mpi:call MPI_Win_set_info
func setInfo(w *Win, info *core.Info) {
	for _, hint := range info.Pairs() {
		if _, known := promises.Get(hint.Key); known {
			w.hints = w.hints.With(hint)
		}
	}
}

//mpi:call MPI_Win_get_info
func getInfo(w *Win, info core.Ref[*core.Info]) {
	info.SetNew(&core.Info{Hints: w.hints.With(
		core.Hint{Key: noncontigKey, Value: strconv.FormatBool(w.noncontiguous)},
		core.Hint{Key: "mpi_memory_alloc_kinds", Value: "mpi,system"},
	)})
}

// alignmentOf returns the alignment that a program asks for, or 1. Only a power of two counts.
func alignmentOf(info *core.Info) int {
	text, _ := info.Pairs().Get(alignmentKey)
	if n, err := strconv.Atoi(text); err == nil && n > 0 && n&(n-1) == 0 {
		return n
	}
	return 1
}
