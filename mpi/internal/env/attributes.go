package env

import (
	"math"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// The styles of an attribute, as MPICH's bindings number them. Any other than a pointer is a number.
const (
	pointerStyle = 0
	addressStyle = 1
)

func styleOf(language abi.Language) int {
	if language == abi.Fortran {
		return addressStyle
	}
	return pointerStyle
}

var (
	tagUB        = abi.Named("MPI_TAG_UB")
	host         = abi.Named("MPI_HOST")
	io           = abi.Named("MPI_IO")
	globalClock  = abi.Named("MPI_WTIME_IS_GLOBAL")
	appNumber    = abi.Named("MPI_APPNUM")
	lastUsed     = abi.Named("MPI_LASTUSEDCODE")
	universeSize = abi.Named("MPI_UNIVERSE_SIZE")

	// commAttributes has the predefined ones, which every communicator shows.
	commAttributes map[int]*int
)

func describeWorld() {
	*lastUsedCode = max(*lastUsedCode, lastCode.Value)
	commAttributes = map[int]*int{
		tagUB.Value:        new(math.MaxInt32),
		host.Value:         new(abi.ProcNull.C()),
		io.Value:           new(abi.AnySource.C()),
		globalClock.Value:  new(0),
		appNumber.Value:    new(0),
		lastUsed.Value:     lastUsedCode,
		universeSize.Value: new(core.World.Size),
	}
}

func builtin(o *core.Object, id int) (b core.Builtin, found bool) {
	switch o.Kind() {
	case "Comm":
		b.Value, found = commAttributes[id]
	case "Win":
		b, found = core.WindowAttribute(o.Handle, id)
	}
	if !found && abi.Current == table.MPICH && id > math.MaxUint16 && id%2 == 0 { // Fortran's keys are C's plus one
		return builtin(o, id-1)
	}
	return b, found
}

//mpi:call MPI_Comm_get_attr MPI_Type_get_attr MPI_Win_get_attr MPI_Attr_get
func getAttribute(language abi.Language, o *core.Object, id int, value abi.Address, flag abi.Out) {
	getAttributeInStyle(o, id, value, flag, styleOf(language))
}

//mpi:call MPII_Comm_get_attr MPII_Comm_get_attr_fort MPII_Type_get_attr MPII_Win_get_attr
func getAttributeInStyle(o *core.Object, id int, value abi.Address, flag abi.Out, style int) {
	if b, found := builtin(o, id); found {
		flag.SetFlag(true)
		if style == pointerStyle && !b.IsAddress {
			value.Store(abi.AddressOf(b.Value))
		} else {
			value.Store(abi.Address(*b.Value))
		}
		return
	}
	a, found := o.Attribute(&keyvalOf(id, o.Kind()).Keyval)
	flag.SetFlag(found)
	switch {
	case found && style == pointerStyle:
		value.Store(abi.Address(inC(a)))
	case found:
		value.Store(abi.Address(*a.Value))
	}
}

//mpi:call MPI_Comm_set_attr MPI_Type_set_attr MPI_Win_set_attr MPI_Attr_put
func setAttribute(language abi.Language, o *core.Object, id int, value abi.Word) error {
	return setAttributeInStyle(o, id, value, styleOf(language))
}

//mpi:call MPII_Comm_set_attr MPII_Type_set_attr MPII_Win_set_attr
func setAttributeInStyle(o *core.Object, id int, value abi.Word, style int) error {
	k := keyvalOf(id, o.Kind())
	if k.freed {
		abi.Refuse(errKeyval, "the key %d was freed", id)
	}
	return o.SetAttribute(core.Attribute{Key: &k.Keyval, Value: &value, Integer: style != pointerStyle})
}

//mpi:call MPI_Comm_delete_attr MPI_Type_delete_attr MPI_Win_delete_attr MPI_Attr_delete
func deleteAttribute(o *core.Object, id int) error {
	return o.DeleteAttribute(&keyvalOf(id, o.Kind()).Keyval)
}
