package comms

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	byHardware    = abi.Named("MPI_COMM_TYPE_HW_GUIDED")
	byResource    = abi.Named("MPI_COMM_TYPE_RESOURCE_GUIDED")
	byAnyHardware = abi.Named("MPI_COMM_TYPE_HW_UNGUIDED")
	byFolder      = abi.Named("MPIX_COMM_TYPE_NEIGHBORHOOD")
	splitTypeCall = making("Comm_split_type")
)

const (
	resourceKey  = "mpi_hw_resource_type"
	folderKey    = "nbhd_common_dirname"
	sharedMemory = "mpi_shared_memory"
	// hwlocScheme may come before a name, because the names of parts are hwloc's.
	hwlocScheme = "hwloc://"
)

// otherNames has the parts that programs also know by other names.
var otherNames = map[string]machine.Part{
	sharedMemory: machine.Host, "socket": machine.Package, "hwthread": machine.Thread,
	"l1dcache": machine.L1Cache, "l1ucache": machine.L1Cache, "l2dcache": machine.L2Cache,
	"l2ucache": machine.L2Cache, "l3dcache": machine.L3Cache, "l3ucache": machine.L3Cache,
}

// partTypes has the types of split that stand for one part.
var partTypes = map[*abi.Constant]machine.Part{
	abi.Named("MPI_COMM_TYPE_SHARED"):    machine.Host,
	abi.Named("OMPI_COMM_TYPE_HOST"):     machine.Host,
	abi.Named("OMPI_COMM_TYPE_BOARD"):    machine.Host,
	abi.Named("OMPI_COMM_TYPE_SOCKET"):   machine.Package,
	abi.Named("OMPI_COMM_TYPE_NUMA"):     machine.NUMANode,
	abi.Named("OMPI_COMM_TYPE_L3CACHE"):  machine.L3Cache,
	abi.Named("OMPI_COMM_TYPE_L2CACHE"):  machine.L2Cache,
	abi.Named("OMPI_COMM_TYPE_L1CACHE"):  machine.L1Cache,
	abi.Named("OMPI_COMM_TYPE_CORE"):     machine.Core,
	abi.Named("OMPI_COMM_TYPE_HWTHREAD"): machine.Thread,
}

func partOfType(kind int) machine.Part {
	for constant, part := range partTypes {
		if constant.Value == kind {
			return part
		}
	}
	panic(abi.Errorf(abi.ErrArg, "%d is no type of split", kind))
}

func partNamed(name string) (part machine.Part, known bool) {
	name = strings.TrimPrefix(strings.ToLower(name), hwlocScheme)
	for part := range machine.Parts {
		if strings.EqualFold(part.String(), name) {
			return part, true
		}
	}
	part, known = otherNames[name]
	return part, known
}

// instanceOf numbers the one instance of a part on its host to which the caller is confined.
func instanceOf(part machine.Part) (instance int, confined bool) {
	if part == machine.Host {
		return 0, true
	}
	return part.Holding(os.DirFS("/"), machine.Probe().CPUs)
}

// colorOf is the same for the ranks of a communicator that are confined to one instance of a part.
func colorOf(c *core.Comm, part machine.Part) int {
	instance, confined := instanceOf(part)
	if !confined {
		return noColor
	}
	host := derive.FirstOnHost(core.Endpoint.Engine, c.Engine)
	return (instance*len(c.Engine.Members())+host)*int(machine.Parts) + int(part)
}

// folderColor is the same for the ranks of a host that find the same folder under a path.
func folderColor(path string) int {
	var status syscall.Stat_t
	if syscall.Stat(path, &status) != nil {
		return noColor
	}
	h := fnv.New64a()
	fmt.Fprintln(h, core.Rank.Host, status.Dev, status.Ino)
	return int(h.Sum64() >> 1)
}

// guidedColor returns the caller's color in any split but an unguided one, and the resource that
// the program has named, if any.
func guidedColor(c *core.Comm, kind int, hints core.Hints) (color int, resource string) {
	switch kind {
	case abi.Undefined.Value:
		return noColor, ""
	case byFolder.Value:
		path, _ := hints.Get(folderKey)
		return folderColor(path), ""
	case byHardware.Value, byResource.Value:
		resource, _ = hints.Get(resourceKey)
		if part, known := partNamed(resource); known {
			return colorOf(c, part), resource
		}
		return noColor, ""
	}
	return colorOf(c, partOfType(kind)), ""
}

// Ranks may give MPI_UNDEFINED beside any type, so all make the same collectives whatever they give.
//
//mpi:call MPI_Comm_split_type
func splitType(c *core.Comm, kind, key int, info *core.Info, result core.Ref[*core.Comm]) error {
	unguided, color, resource := kind == byAnyHardware.Value, noColor, ""
	colors := slices.Repeat([]int{noColor}, int(machine.Parts))
	if unguided {
		for part := range machine.Parts {
			colors[part] = colorOf(c, part)
		}
	} else {
		color, resource = guidedColor(c, kind, info.Pairs())
	}
	all, err := c.Engines().Share(core.Forever, splitTypeCall, colors)
	if err != nil {
		result.SetNull()
		return err
	}
	if part, found := largestDivider(all, colors); found && unguided {
		color, resource = colors[part], hwlocScheme+part.String()
	}
	child, err := splitInto(result, c, splitTypeCall, color, key)
	if child == nil {
		return err
	}
	setInfo(child, info)
	if resource != "" {
		child.Hints = child.Hints.With(core.Hint{Key: resourceKey, Value: resource})
	}
	if unguided && info != nil {
		info.Hints = info.Hints.With(core.Hint{Key: resourceKey, Value: resource})
	}
	return nil
}

// largestDivider returns the first part for which not all ranks have the same color.
func largestDivider(all, own []int) (_ machine.Part, found bool) {
	for part := range machine.Parts {
		for colors := range slices.Chunk(all, len(own)) {
			if colors[part] != own[part] {
				return part, true
			}
		}
	}
	return 0, false
}

//mpi:call MPI_Get_hw_resource_info
func hardwareInfo(info core.Ref[*core.Info]) {
	var hints core.Hints
	for part := range machine.Parts {
		_, confined := instanceOf(part)
		hints = append(hints, core.Hint{Key: hwlocScheme + part.String(), Value: strconv.FormatBool(confined)})
	}
	info.SetNew(&core.Info{Hints: hints})
}
