// Package fileio moves data between the ranks of a communicator and one file, at the byte
// level. Each rank names its places in the file with a layout.
//
// Long runs are read or written by their own rank. Short ones would cost a system call each,
// so they go in two phases: the file is cut into stripes, each rank handles one stripe in
// each round with one system call, and a collective moves the pieces to or from it.
package fileio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
)

const (
	// longRun is the average length, in bytes, from which runs need no gathering.
	longRun = 128 << 10
	// stripeBytes is large enough for a file system, and small enough to stay in cache.
	stripeBytes = 1 << 20
	// directBytes bounds one system call, and so the time to notice a cancellation.
	directBytes = 8 << 20
)

// Storage is a file.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// Transfer is one rank's part in a collective read or write.
type Transfer struct {
	Comm  *engine.Comm
	Place call.Place
	Name  *mismatch.Label // of the caller's call, for reports
	Type  datatype.Type   // which the ranks compare

	File  Storage
	Write bool
	// Where has the rank's places in the file, in units of Unit bytes from the byte Base on.
	// A write names none twice. All ranks give the same Base and Unit.
	Where *layout.Layout
	Base  int64
	Unit  int
	Data  layout.Region // as long as Where

	failure error // the first of this rank's file
}

// Run is collective. A rank whose file fails goes on serving the others, and returns that as
// failure; the ranks have yet to share it. An error means that the communicator has failed.
func (t *Transfer) Run(ctx context.Context) (failure, err error) {
	if t.Where.Ascending() {
		err = t.run(ctx)
		return t.failure, err
	}
	union, picks := t.Where.Union()
	data, packed := t.Data, make([]byte, union.Size()*t.Unit)
	picked, _ := picks.Over(packed, t.Unit) // picks counts within the union
	if t.Write {
		layout.Copy(picked, data)
	}
	t.Where, t.Data = union, layout.Plain(packed)
	err = t.run(ctx)
	if !t.Write {
		layout.Copy(data, picked)
	}
	return t.failure, err
}

var (
	integers = datatype.Scalar(8, reduce.Int64)
	minimum  = &call.Op{Label: mismatch.NewLabel("Min"), Builtin: reduce.Min}
)

func (t *Transfer) run(ctx context.Context) error {
	runs := 0
	t.Where.Strips(0, t.Where.Size(), func(s layout.Strip) bool {
		runs += s.Count
		return true
	})
	// A rank with a single run gains nothing from gathering, however short that is.
	least := []int{t.firstFrom(0), math.MaxInt}
	if runs > 1 {
		least[1] = t.Data.Len / runs
	}
	var k engine.Collective
	call.Elementwise(&k, schedule.Allreduce, integers, bufferOf(least), bufferOf(least), minimum)
	if err := t.do(ctx, &k); err != nil {
		return err
	}
	if least[1] < longRun {
		return t.gathered(ctx, least[0])
	}
	t.direct(ctx)
	return nil
}

func (t *Transfer) do(ctx context.Context, k *engine.Collective) error {
	call.Rename(k, t.Name, t.Type)
	return t.Comm.Do(ctx, k)
}

// firstFrom returns the place of a unit of the data, or MaxInt past its end.
func (t *Transfer) firstFrom(at int) int {
	if at == t.Where.Size() {
		return math.MaxInt
	}
	return t.Where.Offset(at)
}

func (t *Transfer) direct(ctx context.Context) {
	var staging []byte
	limit := directBytes
	if t.Data.Layout != nil {
		staging, limit = make([]byte, min(stripeBytes, t.Data.Len)), stripeBytes
	}
	at := 0
	for offset, units := range t.Where.Runs {
		for done, size := 0, units*t.Unit; done < size && t.failure == nil; done += limit {
			piece := t.Data.Slice(at+done, min(limit, size-done))
			buf := piece.Memory
			if piece.Layout != nil {
				buf = staging[:piece.Len]
			}
			if piece.Layout != nil && t.Write {
				piece.Pack(buf, 0)
			}
			t.failure = ctx.Err()
			t.access(buf, t.position(offset)+int64(done))
			if piece.Layout != nil && !t.Write {
				piece.Unpack(0, buf)
			}
		}
		at += units * t.Unit
	}
}

func (t *Transfer) position(offset int) int64 { return t.Base + int64(offset)*int64(t.Unit) }

// access reads or writes, unless the file has failed.
func (t *Transfer) access(buf []byte, position int64) {
	switch {
	case t.failure != nil:
	case t.Write:
		_, t.failure = t.File.WriteAt(buf, position)
	default:
		_, t.failure = t.File.ReadAt(buf, position)
		if errors.Is(t.failure, io.EOF) {
			t.failure = fmt.Errorf("the file ends before byte %d: %w", position+int64(len(buf)), io.ErrUnexpectedEOF)
		}
	}
}

func bufferOf[T any](s []T) call.Buffer {
	return call.Buffer{Data: unsafe.Pointer(unsafe.SliceData(s)), Len: len(s)}
}
