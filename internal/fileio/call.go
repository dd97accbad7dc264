package fileio

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Call is a collective call of the program's, for which the ranks run several of the engine's.
type Call struct {
	Comm  *engine.Comm
	Place call.Place
	Name  *mismatch.Label // for reports
	Type  datatype.Type   // which the ranks compare
}

var (
	integers = datatype.Scalar(8, reduce.Int64)
	minimum  = &call.Op{Label: mismatch.NewLabel("Min"), Builtin: reduce.Min}
)

// Least replaces each value with the least of all ranks'.
func (c Call) Least(ctx context.Context, values []int) error {
	var k engine.Collective
	call.Elementwise(&k, schedule.Allreduce, integers, bufferOf(values), bufferOf(values), minimum)
	return c.do(ctx, &k)
}

// Bcast gives every rank the bytes of a root.
func (c Call) Bcast(ctx context.Context, buf []byte, root int) error {
	var k engine.Collective
	call.Bcast(&k, c.Place, datatype.Bytes, bufferOf(buf), root)
	return c.do(ctx, &k)
}

// Allgather returns every rank's values, in rank order.
func (c Call) Allgather(ctx context.Context, values ...int) ([]int, error) {
	var k engine.Collective
	all := make([]int, len(values)*c.Place.Size)
	call.Allgather(&k, c.Place, integers, bufferOf(all), bufferOf(values))
	return all, c.do(ctx, &k)
}

func (c Call) do(ctx context.Context, k *engine.Collective) error {
	call.Rename(k, c.Name, c.Type)
	return c.Comm.Do(ctx, k)
}

func bufferOf[T any](s []T) call.Buffer {
	return call.Buffer{Data: unsafe.Pointer(unsafe.SliceData(s)), Len: len(s)}
}
