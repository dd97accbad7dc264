package env

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/version"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	mpiVersion        = abi.Named("MPI_VERSION")
	mpiSubversion     = abi.Named("MPI_SUBVERSION")
	maxLibraryVersion = abi.Named("MPI_MAX_LIBRARY_VERSION_STRING")
	maxProcessorName  = abi.Named("MPI_MAX_PROCESSOR_NAME")
)

//mpi:anytime MPI_Get_version
func getVersion(major, minor abi.Out) {
	major.Set(mpiVersion.Value)
	minor.Set(mpiSubversion.Value)
}

//mpi:anytime MPI_Get_library_version
func getLibraryVersion(text abi.Address, length abi.Out) {
	length.Set(text.StoreText(fmt.Sprintf("rankwire %s, with the %v ABI", version.String(), abi.Current), maxLibraryVersion.Value))
}

//mpi:call MPI_Get_processor_name
func getProcessorName(name abi.Address, length abi.Out) {
	length.Set(name.StoreText(core.Rank.Host, maxProcessorName.Value))
}

// The library is not aware of GPUs.
//
//mpi:anytime MPIX_Query_cuda_support MPIX_Query_hip_support MPIX_Query_rocm_support MPIX_Query_ze_support
func queryGPUSupport() abi.Word { return 0 }

//mpi:anytime MPIX_GPU_query_support
func queryGPUType(_ int, supported abi.Out) { supported.SetFlag(false) }

// The standard leaves the meaning to profilers, which replace it.
//
//mpi:anytime MPI_Pcontrol
func profileControl(int) {}

// invocation returns what is known before MPI_Init.
func invocation() core.Hints {
	hints := core.Hints{{Key: "command", Value: os.Args[0]}, {Key: "mpi_memory_alloc_kinds", Value: "mpi,system"}}
	if len(os.Args) > 1 {
		hints = hints.With(core.Hint{Key: "argv", Value: strings.Join(os.Args[1:], " ")})
	}
	return hints
}

// environment returns what MPI_INFO_ENV says.
func environment() core.Hints {
	hints := invocation()
	if core.CurrentPhase() == core.Running {
		hints = hints.With(core.Hint{Key: "maxprocs", Value: strconv.Itoa(core.World.Size)}, core.Hint{Key: "host", Value: core.Rank.Host})
	}
	return hints
}

//mpi:anytime MPI_Info_create_env
func infoCreateEnv(_ int, _ abi.Address, info core.Ref[*core.Info]) {
	info.SetNew(&core.Info{Hints: invocation()})
}
