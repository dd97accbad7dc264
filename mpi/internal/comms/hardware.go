package comms

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	byMemory      = abi.Named("MPI_COMM_TYPE_SHARED")
	byHardware    = abi.Named("MPI_COMM_TYPE_HW_GUIDED")
	byResource    = abi.Named("MPI_COMM_TYPE_RESOURCE_GUIDED")
	byAnyHardware = abi.Named("MPI_COMM_TYPE_HW_UNGUIDED")
	splitTypeCall = making("Comm_split_type")
)

const (
	resourceKey  = "mpi_hw_resource_type"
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

// Ranks may give MPI_UNDEFINED beside any type, so all make the same collectives whatever they give.
//
//mpi:call MPI_Comm_split_type
func splitType(c *core.Comm, kind, key int, info *core.Info, result core.Ref[*core.Comm]) error {
	colors := slices.Repeat([]int{noColor}, int(machine.Parts))
	part, name := machine.Host, sharedMemory
	switch kind {
	case abi.Undefined.Value:
	case byMemory.Value:
		colors[part] = colorOf(c, part)
	case byHardware.Value, byResource.Value:
		name, _ = info.Pairs().Get(resourceKey)
		if named, known := partNamed(name); known {
			part, colors[named] = named, colorOf(c, named)
		}
	case byAnyHardware.Value:
		for part := range machine.Parts {
			colors[part] = colorOf(c, part)
		}
	default:
		abi.Refuse(abi.ErrArg, "%d is no type of split", kind)
	}
	all, err := c.Engines().Share(core.Forever, splitTypeCall, colors)
	if err != nil {
		result.SetNull()
		return err
	}
	color := colors[part]
	if kind == byAnyHardware.Value {
		part, color = largestDivider(all, colors)
		name = hwlocScheme + part.String()
	}
	child, err := splitInto(result, c, splitTypeCall, color, key)
	if child == nil {
		return err
	}
	setInfo(child, info)
	used := core.Hint{Key: resourceKey, Value: name}
	child.Hints = child.Hints.With(used)
	if kind == byAnyHardware.Value && info != nil {
		info.Hints = info.Hints.With(used)
	}
	return nil
}

// largestDivider returns the first part for which not all ranks have the same color, and the caller's.
func largestDivider(all, own []int) (_ machine.Part, color int) {
	for part := range machine.Parts {
		for colors := range slices.Chunk(all, len(own)) {
			if colors[part] != own[part] {
				return part, own[part]
			}
		}
	}
	return machine.Host, noColor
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
