package comms

import "github.com/rankwire/rankwire/mpi/internal/core"

// defaultHints has the assertions that the standard defines. A communicator remembers them, and
// needs none: matching takes constant time with wildcards too.
var defaultHints = core.Hints{
	{Key: "mpi_assert_no_any_tag", Value: "false"},
	{Key: "mpi_assert_no_any_source", Value: "false"},
	{Key: "mpi_assert_exact_length", Value: "false"},
	{Key: "mpi_assert_allow_overtaking", Value: "false"},
	{Key: "mpi_assert_strict_persistent_collective_ordering", Value: "false"},
}

var memoryKinds = core.Hint{Key: "mpi_memory_alloc_kinds", Value: "mpi,system"}

//mpi:call MPI_Comm_set_info
func setInfo(c *core.Comm, info *core.Info) {
	for _, hint := range info.Pairs() {
		if _, known := defaultHints.Get(hint.Key); known && (hint.Value == "true" || hint.Value == "false") {
			c.Hints = c.Hints.With(hint)
		}
	}
}

//mpi:call MPI_Comm_get_info
func getInfo(c *core.Comm, info core.Ref[*core.Info]) {
	info.SetNew(&core.Info{Hints: defaultHints.With(memoryKinds).With(c.Hints...)})
}
