package files

import (
	"math"
	"strings"

	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// view is the part of a file that a rank sees: the data of a filetype that is repeated from a
// displacement on. It never changes.
type view struct {
	displacement    int
	etype, filetype *core.Datatype // as the program gave them
	representation  string
	external        bool // the representation is external32
	unit            int  // the bytes of an etype in the file
	tile            *typemap.Type
}

var (
	byteType            = abi.Named("MPI_BYTE")
	displacementCurrent = abi.Named("MPI_DISPLACEMENT_CURRENT")
	maxRepresentation   = abi.Named("MPI_MAX_DATAREP_STRING")
)

func defaultView() *view {
	bytes := core.Datatypes.Named(byteType)
	return &view{etype: bytes, filetype: bytes, representation: "native", unit: 1, tile: bytes.Type}
}

// newView checks all but the displacement. Only a view for reading may have a byte twice.
func newView(etype, filetype *core.Datatype, representation string, writable bool) (*view, error) {
	etype.KeepUnique() // the program may free both
	filetype.KeepUnique()
	v := &view{etype: etype, filetype: filetype, representation: representation}
	switch strings.ToLower(representation) {
	case "native", "internal":
	case "external32":
		v.external = true
	default:
		return nil, abi.Errorf(errUnsupportedDatarep, "the data representation is %q, and not native, internal or external32", representation)
	}
	v.unit = v.sizeOf(etype)
	var err error
	switch v.tile, err = v.inFile(filetype); {
	case err != nil:
		return nil, err
	case !etype.Committed || !filetype.Committed:
		return nil, abi.Errorf(abi.ErrType, "the etype or the filetype was not committed")
	case v.unit == 0 && v.tile.Size() > 0 || v.tile.Size()%max(v.unit, 1) != 0:
		return nil, abi.Errorf(abi.ErrArg, "a filetype of %d bytes is not made of etypes of %d", v.tile.Size(), v.unit)
	}
	v.unit = max(v.unit, 1)
	if err := checkOrder("etype", etype.Layout(1), writable); err != nil {
		return nil, err
	}
	return v, checkOrder("filetype", v.tile.Layout(1), writable)
}

func checkOrder(what string, l *layout.Layout, writable bool) error {
	if low, _ := l.Bounds(); low < 0 {
		return abi.Errorf(errIO, "the %s has the negative displacement %d", what, low)
	}
	if l.Ascending() {
		return nil
	}
	start, end := 0, 0
	for offset, n := range l.Runs {
		switch {
		case offset < start:
			return abi.Errorf(errIO, "the %s's displacements decrease, from %d to %d", what, start, offset)
		case offset < end && writable:
			return abi.Errorf(errIO, "the %s has the byte %d twice, and the file is open for writing", what, offset)
		}
		start, end = offset, offset+n
	}
	return nil
}

// sizeOf is the bytes of data that an item of a datatype has in the file.
func (v *view) sizeOf(t *core.Datatype) int {
	if v.external {
		return t.ExternalSize()
	}
	return t.Size()
}

// inFile returns where the bytes of a datatype lie in the file.
func (v *view) inFile(t *core.Datatype) (*typemap.Type, error) {
	if !v.external {
		return t.Type, nil
	}
	scaled, err := externalMap(t, map[*core.Datatype]*typemap.Type{})
	if err != nil {
		return nil, abi.Errorf(abi.ErrType, "%s has no form in external32: %w", t.Describe(), err)
	}
	return scaled, nil
}

// places returns where some bytes of data lie, from an offset in etypes on: in a layout of the whole
// file, or without one in a run that starts at a position.
func (v *view) places(offset, bytes int) (where *layout.Layout, position int, err error) {
	size, extent := v.tile.Size(), v.tile.Extent()
	if offset > (math.MaxInt-bytes)/v.unit {
		return nil, 0, tooFar(offset)
	}
	first, skip := offset*v.unit/size, offset*v.unit%size
	tiles := (skip+max(bytes, 1)-1)/size + 1
	room := math.MaxInt - v.displacement - v.tile.TrueLB() - v.tile.TrueExtent()
	switch last := first + tiles - 1; {
	case extent < 0 && last > 0:
		return nil, 0, abi.Errorf(errIO, "the filetype's extent is %d, so it cannot be repeated", extent)
	case room < 0 || extent > 0 && last > room/extent:
		return nil, 0, tooFar(offset)
	}
	origin := v.displacement + first*extent
	if v.tile.Dense() {
		return nil, origin + v.tile.TrueLB() + skip, nil
	}
	return layout.Repeat(v.tile.Layout(1), origin, tiles, extent).Slice(skip, bytes), 0, nil
}

func tooFar(offset int) error {
	return abi.Errorf(abi.ErrArg, "the data at the offset %d lies beyond the largest file", offset)
}

// byteOffset returns where an etype starts in the file.
func (v *view) byteOffset(offset int) (int, error) {
	if v.tile.Size() == 0 {
		return v.displacement, nil
	}
	where, position, err := v.places(offset, 1)
	if where != nil {
		position = where.Offset(0)
	}
	return position, err
}

// end returns the offset of the first etype that starts at or after the end of a file.
func (v *view) end(fileSize int) int {
	span := fileSize - v.displacement - v.tile.TrueLB()
	if span <= 0 {
		return 0
	}
	tiles := 1
	if extent := v.tile.Extent(); extent > 0 {
		tiles = (span-1)/extent + 1
	}
	bytes := layout.Repeat(v.tile.Layout(1), v.displacement, tiles, v.tile.Extent()).Before(fileSize)
	return (bytes + v.unit - 1) / v.unit
}

//mpi:call MPI_File_set_view
func setView(f *File, displacement int, etype, filetype *core.Datatype, representation string, info *core.Info) error {
	f.settle()
	v, err := newView(etype, filetype, representation, !f.amode.has(modeReadOnly))
	current := displacement == displacementCurrent.Value
	switch {
	case current && !f.amode.has(modeSequential):
		err = abi.Errorf(abi.ErrArg, "MPI_DISPLACEMENT_CURRENT is only for a file that was opened with MPI_MODE_SEQUENTIAL")
	case displacement < 0 && !current:
		err = abi.Errorf(abi.ErrArg, "the displacement %d is negative", displacement)
	}
	if err := f.team.agree(setViewLabel, err, same{"use of MPI_DISPLACEMENT_CURRENT", bit(current)}); err != nil {
		return err
	}
	v.displacement = displacement
	old, err := f.shared.replace(setViewLabel, 0)
	if current && err == nil {
		v.displacement, err = f.view.byteOffset(old)
	}
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.view, f.pointer, f.hints = v, 0, honoured(f.hints, info)
	return nil
}

//mpi:call MPI_File_get_view
func getView(f *File, displacement abi.Out, etype, filetype core.Ref[*core.Datatype], representation abi.Address) {
	v := f.currentView()
	representation.StoreText(v.representation, maxRepresentation.Value)
	displacement.Set(v.displacement)
	etype.Set(v.etype.Twin())
	filetype.Set(v.filetype.Twin())
}

//mpi:call MPI_File_get_byte_offset
func getByteOffset(f *File, offset int, out abi.Out) error {
	position, err := f.currentView().byteOffset(checkedOffset(offset))
	out.Set(position)
	return err
}

//mpi:call MPI_File_get_type_extent
func getTypeExtent(f *File, t *core.Datatype, out abi.Out) error {
	inFile, err := f.currentView().inFile(t)
	if err == nil {
		out.Set(inFile.Extent())
	}
	return err
}

func checkedOffset(offset int) int {
	if offset < 0 {
		abi.Refuse(abi.ErrArg, "the offset %d is negative", offset)
	}
	return offset
}
