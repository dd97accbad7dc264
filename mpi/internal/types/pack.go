package types

import (
	"math"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// advance returns the next n bytes of a buffer of packed data, and moves the position past them.
func advance(packed abi.Address, size int, position abi.Out, n int) []byte {
	at := position.Get()
	switch {
	case size < 0:
		abi.Refuse(abi.ErrCount, "the size of the packed buffer is %d", size)
	case at < 0:
		abi.Refuse(abi.ErrArg, "the position %d is negative", at)
	case n == 0:
		return nil
	case n > size-at:
		abi.Refuse(abi.ErrTruncate, "%d bytes from position %d on do not fit in the packed buffer, which has %d", n, at, size)
	case packed == 0:
		abi.Refuse(abi.ErrBuffer, "the packed buffer is a null pointer")
	}
	core.WantHostMemory(packed + abi.Address(at))
	position.Set(at + n)
	return (packed + abi.Address(at)).Bytes(n)
}

//mpi:call MPI_Pack
func pack(data core.Buffer, packed abi.Address, size int, position abi.Out, _ *core.Comm) {
	region := data.Region()
	region.Pack(advance(packed, size, position, region.Len), 0)
}

//mpi:call MPI_Unpack
func unpack(packed abi.Address, size int, position abi.Out, data core.Buffer, _ *core.Comm) {
	region := data.Region()
	region.Unpack(0, advance(packed, size, position, region.Len))
}

var errValueTooLarge = abi.Named("MPI_ERR_VALUE_TOO_LARGE")

// setSize stores the size of count items, or MPI_UNDEFINED if an int cannot hold it.
func setSize(out abi.Out, count, each int) {
	switch {
	case count < 0:
		abi.Refuse(abi.ErrCount, "the count %d is negative", count)
	case each > 0 && count > math.MaxInt/each:
		abi.Refuse(errValueTooLarge, "%d items of %d bytes are more than any memory", count, each)
	}
	out.Set(count * each)
}

//mpi:call MPI_Pack_size
func packSize(count int, t *core.Datatype, _ *core.Comm, out abi.Out) { setSize(out, count, t.Size()) }

var errUnsupportedDatarep = abi.Named("MPI_ERR_UNSUPPORTED_DATAREP")

func wantExternal32(representation string) {
	if representation != "external32" {
		abi.Refuse(errUnsupportedDatarep, "the data representation is %q, and only \"external32\" can be packed", representation)
	}
}

//mpi:call MPI_Pack_external
func packExternal(representation string, data core.Buffer, packed abi.Address, size int, position abi.Out) {
	wantExternal32(representation)
	if external := advance(packed, size, position, data.Count*data.Type.ExternalSize()); external != nil {
		data.Type.PackExternal(external, data.Address.Pointer(), data.Count)
	}
}

//mpi:call MPI_Unpack_external
func unpackExternal(representation string, packed abi.Address, size int, position abi.Out, data core.Buffer) {
	wantExternal32(representation)
	if external := advance(packed, size, position, data.Count*data.Type.ExternalSize()); external != nil {
		data.Type.UnpackExternal(data.Address.Pointer(), data.Count, external)
	}
}

//mpi:call MPI_Pack_external_size
func packExternalSize(representation string, count int, t *core.Datatype, out abi.Out) {
	wantExternal32(representation)
	setSize(out, count, t.ExternalSize())
}
