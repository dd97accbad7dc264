package collective

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/fileio"
)

var (
	writeOrderedLabel = mismatch.NewLabel("WriteOrdered")
	readOrderedLabel  = mismatch.NewLabel("ReadOrdered")
	writeBlockLabel   = mismatch.NewLabel("WriteBlock")
	readBlockLabel    = mismatch.NewLabel("ReadBlock")
	writeLayoutLabel  = mismatch.NewLabel("WriteLayout")
	readLayoutLabel   = mismatch.NewLabel("ReadLayout")
)

// WriteOrdered is collective, and writes all ranks' src end to end, in rank order. Their
// lengths may differ; for a header, only one rank gives any.
func WriteOrdered[T any](ctx context.Context, f *File, src []T) error {
	return f.wrote(ordered(ctx, f, writeOrderedLabel, true, src))
}

// ReadOrdered is collective, and fills all ranks' dst from consecutive elements, in rank order.
func ReadOrdered[T any](ctx context.Context, f *File, dst []T) error {
	return ordered(ctx, f, readOrderedLabel, false, dst)
}

func ordered[T any](ctx context.Context, f *File, name *mismatch.Label, write bool, data []T) error {
	counts, err := gatherNumbers[T](ctx, f, name, []int{len(data)}, nil)
	if err != nil {
		return err
	}
	before, total := 0, 0
	for rank, n := range counts {
		if rank == f.c.at.Rank {
			before = total
		}
		total += n
	}
	return transfer(ctx, f, name, write, Whole(data), total, Range(before, len(data)))
}

// ReadAll is collective, and fills every rank's dst from the same elements, such as a header.
func ReadAll[T any](ctx context.Context, f *File, dst []T) error {
	return ReadLayout(ctx, f, Whole(dst), len(dst), Range(0, len(dst)))
}

// WriteBlock is collective, and writes one array of some shape, whose last index varies
// fastest. Each rank's src is the [Block] with its start and count. The blocks must cover
// the array exactly once; some may be empty.
func WriteBlock[T any](ctx context.Context, f *File, src View[T], shape, start, count []int) error {
	where := Block(shape, start, count)
	if where.err != nil {
		return f.wrote(f.c.refuse(ctx, writeBlockLabel, where.err))
	}
	blocks, err := gatherNumbers[T](ctx, f, writeBlockLabel, slices.Concat(start, count), shape)
	if err != nil {
		return f.wrote(err)
	}
	where.err = tiling(shape, blocks, f.c.at.Size, f.c.at.Rank)
	return f.wrote(transfer(ctx, f, writeBlockLabel, true, src, product(shape), where))
}

// ReadBlock is collective, and fills each rank's dst with a block of one array. The blocks
// need not be those that were written, and may overlap or leave gaps.
func ReadBlock[T any](ctx context.Context, f *File, dst View[T], shape, start, count []int) error {
	return transfer(ctx, f, readBlockLabel, false, dst, product(shape), Block(shape, start, count))
}

// WriteLayout is collective, and writes into one array of some length. Each rank's src goes to
// the elements that its layout picks, in any order. Those that no rank picks keep their bytes,
// which in a new file are zero. One that several ranks pick is undefined.
func WriteLayout[T any](ctx context.Context, f *File, src View[T], length int, where Layout) error {
	return f.wrote(transfer(ctx, f, writeLayoutLabel, true, src, length, where))
}

// ReadLayout is collective, and fills each rank's dst with the elements that its layout picks
// from one array of some length.
func ReadLayout[T any](ctx context.Context, f *File, dst View[T], length int, where Layout) error {
	return transfer(ctx, f, readLayoutLabel, false, dst, length, where)
}

func (f *File) wrote(err error) error {
	f.failed = cmp.Or(f.failed, err)
	return err
}

// gatherNumbers gives every rank the numbers of all, and has them compare some others.
func gatherNumbers[T any](ctx context.Context, f *File, name *mismatch.Label, own, agreed []int) ([]int, error) {
	var k engine.Collective
	all := make([]int, len(own)*f.c.at.Size)
	call.Allgather(&k, f.c.at, typeOf[int](), bufferOf(all), bufferOf(own))
	call.Rename(&k, name, typeOf[T]())
	if agreed != nil {
		call.SameCounts(&k, -1, agreed)
	}
	return all, f.c.core.Do(ctx, &k)
}

// transfer moves a view to or from its places in the array at the file's offset.
func transfer[T any](ctx context.Context, f *File, name *mismatch.Label, write bool, v View[T], length int, where Layout) error {
	t := fileio.Transfer{
		Call:   fileio.Call{Comm: f.c.core, Place: f.c.at, Name: name, Type: typeOf[T]()},
		File:   &fileio.File{File: f.file, Method: fileio.Sieve},
		Access: fileio.Access{Write: write, Where: where.orEmpty(), Base: f.offset, Unit: typeOf[T]().Size()},
	}
	var err error
	if write {
		t.Data, err = v.source()
	} else {
		t.Data, err = v.destination()
	}
	var k engine.Collective
	call.Barrier(&k)
	call.Rename(&k, name, t.Type)
	call.SameCounts(&k, length, []int{int(f.offset)})
	k.Err = cmp.Or(err, f.usable(write), where.err)
	switch _, high := t.Where.Bounds(); {
	case k.Err != nil:
	case length < high || length > maxIndex/t.Unit:
		call.Refuse(&k, "a layout picks index %d of an array of length %d, or that is too long", high-1, length)
	case where.Len() != v.Len():
		call.Refuse(&k, "%d elements in memory have %d places in the file", v.Len(), where.Len())
	case write && !t.Where.Distinct():
		k.Err = fault.Argumentf("a layout picks an element of the file twice")
	}
	if err := f.c.core.Do(ctx, &k); err != nil {
		return err
	}
	end := f.offset + int64(length*t.Unit)
	if !write && end > f.size {
		return ShareError(ctx, f.c, fmt.Errorf("%s has %d bytes, and %s needs %d: %w", f.file.Name(), f.size, name.Text, end, io.ErrUnexpectedEOF))
	}
	return f.run(ctx, &t, end)
}

func (f *File) run(ctx context.Context, t *fileio.Transfer, end int64) error {
	failure, err := t.Run(ctx)
	if err != nil {
		return err
	}
	if failure == nil && end > f.size && f.c.at.Rank == 0 {
		failure = f.file.Truncate(end) // no rank may have picked the last element
	}
	if err := ShareError(ctx, f.c, failure); err != nil {
		return err
	}
	f.offset, f.size = end, max(f.size, end)
	return nil
}
