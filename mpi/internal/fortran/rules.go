package fortran

import (
	"slices"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// rule returns the i-th argument of C for what Fortran has given.
type rule func(t *translation, i int, given abi.Address) abi.Word

// narrowAddresses lists the functions of MPI-1 that have an INTEGER in place of an address.
var narrowAddresses = []string{
	"MPI_Address", "MPI_Type_extent", "MPI_Type_lb", "MPI_Type_ub", "MPI_Type_hvector", "MPI_Type_hindexed", "MPI_Type_struct",
	"MPI_Attr_get", "MPI_Attr_put", "MPI_Keyval_create",
}

func ruleFor(f table.Function, p table.Param) rule {
	narrow := slices.Contains(narrowAddresses, f.Name)
	cached := p.Name == "attribute_val" && !strings.Contains(f.Name, "_get") || p.Name == "extra_state" && strings.Contains(strings.ToLower(f.Name), "keyval")
	switch {
	case p.Base() == "char":
		return textRule(f, p)
	case cached || p.Wide() && !p.Indirect():
		if narrow {
			return integer
		}
		return wideInteger
	case narrow && p.Wide() && strings.HasSuffix(p.Type, "[]"):
		return widenedArray
	case narrow && (p.Wide() || p.Name == "attribute_val"):
		return narrowedResult
	case p.Name == "buffer_addr": // Fortran has no use for it
		return func(t *translation, i int, _ abi.Address) abi.Word { return abi.Word(abi.AddressOf(&t.spare[i])) }
	case p.Type == "int*" && p.Name == "index":
		return index
	case p.Name == "indices":
		return indices
	case p.Indirect():
		return reference
	case slices.Contains(table.HandleKinds, p.Type):
		integers := abi.IntegersOf(p.Type)
		return func(_ *translation, _ int, given abi.Address) abi.Word { return integers.Handle(*integerAt(given)) }
	}
	return integer
}

func integer(_ *translation, _ int, given abi.Address) abi.Word { return abi.Word(*integerAt(given)) }

func wideInteger(_ *translation, _ int, given abi.Address) abi.Word {
	return *(*abi.Word)(given.Pointer())
}

var sentinels = [...]struct{ fortran, c *abi.Constant }{
	{abi.Named("mpi_fortran_bottom_"), abi.Named("MPI_BOTTOM")},
	{abi.Named("mpi_fortran_in_place_"), abi.InPlace},
	{abi.Named("mpi_fortran_status_ignore_"), abi.Named("MPI_STATUS_IGNORE")},
	{abi.Named("mpi_fortran_statuses_ignore_"), abi.Named("MPI_STATUSES_IGNORE")},
	{abi.Named("mpi_fortran_unweighted_"), abi.Named("MPI_UNWEIGHTED")},
	{abi.Named("mpi_fortran_weights_empty_"), abi.Named("MPI_WEIGHTS_EMPTY")},
}

// reference is for what C takes by address too. The core reads handles there as integers.
func reference(_ *translation, _ int, given abi.Address) abi.Word {
	for i := range sentinels {
		if s := &sentinels[i]; given.Is(s.fortran) {
			return abi.Word(s.c.Value)
		}
	}
	return abi.Word(given)
}

// widenedArray copies as many displacements as the first argument counts.
func widenedArray(t *translation, _ int, given abi.Address) abi.Word {
	wide := append(abi.Ints{Address: given}.Append(nil, t.Int32(0)), 0)
	t.after = append(t.after, func() { clear(wide) }) // which keeps it alive
	return abi.Word(abi.AddressOf(&wide[0]))
}

func narrowedResult(t *translation, i int, given abi.Address) abi.Word {
	t.spare[i] = int(*integerAt(given))
	t.after = append(t.after, func() { *integerAt(given) = int32(t.spare[i]) })
	return abi.Word(abi.AddressOf(&t.spare[i]))
}

// index and indices count requests from 1.
func index(t *translation, _ int, given abi.Address) abi.Word {
	t.after = append(t.after, func() {
		if *integerAt(given) >= 0 {
			*integerAt(given)++
		}
	})
	return abi.Word(given)
}

func indices(t *translation, i int, given abi.Address) abi.Word {
	t.after = append(t.after, func() {
		list := abi.Ints{Address: given}
		for k := range t.Out(i - 1).Get() {
			list.Set(k, list.At(k)+1)
		}
	})
	return abi.Word(given)
}
