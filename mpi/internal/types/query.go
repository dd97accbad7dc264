package types

import (
	"math"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Type_size MPI_Type_size_x
func size(t *core.Datatype, out abi.Out) { out.Set(t.Size()) }

//mpi:call MPI_Type_get_extent MPI_Type_get_extent_x
func getExtent(t *core.Datatype, lb, extent abi.Out) {
	lb.Set(t.LB())
	extent.Set(t.Extent())
}

//mpi:call MPI_Type_get_true_extent MPI_Type_get_true_extent_x
func getTrueExtent(t *core.Datatype, lb, extent abi.Out) {
	lb.Set(t.TrueLB())
	extent.Set(t.TrueExtent())
}

//mpi:call MPI_Type_extent
func extent(t *core.Datatype, out abi.Out) { out.Set(t.Extent()) }

//mpi:call MPI_Type_lb
func lowerBound(t *core.Datatype, out abi.Out) { out.Set(t.LB()) }

//mpi:call MPI_Type_ub
func upperBound(t *core.Datatype, out abi.Out) { out.Set(t.LB() + t.Extent()) }

//mpi:call MPI_Type_set_name
func setName(t *core.Datatype, name string) { t.SetName(name) }

//mpi:call MPI_Type_get_name
func getName(handle core.Handle[*core.Datatype], buffer abi.Address, length abi.Out) {
	object := &core.Object{Name: "MPI_DATATYPE_NULL"}
	if t := handle.GetOrNil(); t != nil {
		object = t.Base()
	}
	object.GetName(buffer, length)
}

//mpi:anytime MPI_Get_address MPI_Address
func getAddress(location abi.Address, out abi.Out) { out.Set(int(location)) }

//mpi:anytime MPI_Aint_add
func addAddress(base, displacement int) abi.Word { return abi.Word(base + displacement) }

//mpi:anytime MPI_Aint_diff
func subtractAddresses(a, b int) abi.Word { return abi.Word(a - b) }

//mpi:call MPI_Get_count
func getCount(status abi.Status, t *core.Datatype, out abi.Out) {
	switch bytes := status.Bytes(); {
	case bytes == 0:
		out.Set(0)
	case t.Size() == 0 || bytes%t.Size() != 0:
		out.Set(abi.Undefined.Value)
	default:
		out.Set(bytes / t.Size())
	}
}

//mpi:call MPI_Get_elements MPI_Get_elements_x
func getElements(status abi.Status, t *core.Datatype, out abi.Out) {
	n, whole := t.Elements(status.Bytes())
	if !whole {
		n = abi.Undefined.Value
	}
	out.Set(n)
}

//mpi:call MPI_Status_set_elements MPI_Status_set_elements_x
func setElements(status abi.Status, t *core.Datatype, count int) {
	bytes, most := count*t.Size(), math.MaxInt/max(t.Size(), 1)
	if !statusCountsItems() && t.Size() > 0 {
		most, _ = t.Elements(math.MaxInt)
		bytes = t.Bytes(max(count, 0))
	}
	if count < 0 || count > most {
		abi.Refuse(abi.ErrCount, "a status cannot hold the count %d", count)
	}
	status.SetCount(bytes, status.Cancelled())
}
