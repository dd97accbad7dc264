package collective

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/fileio"
)

// File is one file that all ranks of a Comm write or read together. It holds the bytes of
// the elements and nothing else, so any number of ranks, or another program, can read it.
//
// The calls on a File are collectives of its Comm, and take turns with the others. Each starts
// at the File's offset, which is the same on all ranks, and moves it past the data. If the file
// fails on any rank, all get a [*SharedError], and the Comm stays usable.
type File struct {
	c      *Comm
	file   *os.File     // nil once closed
	draft  fileio.Draft // if it is being written
	offset int64
	size   int64
	failed error // a write did, so the file must not appear
}

// CreateFile is collective, and starts a file that appears at rank 0's path, whole, when
// [File.Commit] succeeds. Until then any earlier file there is untouched, whatever happens
// to the job. All ranks must see the directory.
func CreateFile(ctx context.Context, c *Comm, path string) (*File, error) {
	f := &File{c: c}
	var err error
	if c.at.Rank == 0 {
		f.draft, err = fileio.NewDraft(path)
	}
	if err := f.join(ctx, path, err); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// join opens the draft that rank 0 has made, unless that failed.
func (f *File) join(ctx context.Context, path string, failure error) error {
	names, err := BcastValue(ctx, f.c, [3]string{path, f.draft.Path, f.draft.Temporary}, 0)
	if err != nil {
		return err
	}
	f.draft = fileio.Draft{Path: names[1], Temporary: names[2]}
	switch {
	case path != names[0]:
		failure = fault.Argumentf("its path is %s, and rank 0's is %s", path, names[0])
	case failure == nil && f.writing():
		f.file, failure = os.OpenFile(f.draft.Temporary, os.O_RDWR, 0)
		if errors.Is(failure, os.ErrNotExist) {
			failure = fmt.Errorf("it does not share the directory of %s with rank 0: %w", path, failure)
		}
	}
	return ShareError(ctx, f.c, failure)
}

// OpenFile is collective, and opens a file for reading.
func OpenFile(ctx context.Context, c *Comm, path string) (*File, error) {
	f := &File{c: c}
	var info os.FileInfo
	var err error
	f.file, err = os.Open(path)
	if err == nil {
		info, err = f.file.Stat()
	}
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory", path)
	}
	err = ShareError(ctx, c, err)
	if err == nil {
		f.size = info.Size()
		err = f.sameEverywhere(ctx, path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) sameEverywhere(ctx context.Context, path string) error {
	sizes := []int64{f.size, -f.size}
	if err := Allreduce(ctx, f.c, sizes, sizes, Max); err != nil {
		return err
	}
	if sizes[0] != -sizes[1] {
		return fmt.Errorf("the ranks see different files at %s, of %d and %d bytes", path, -sizes[1], sizes[0])
	}
	return nil
}

func (f *File) writing() bool { return f.draft.Temporary != "" }

// Offset returns the byte at which the next call starts.
func (f *File) Offset() int64 { return f.offset }

// SetOffset sets that. It does not communicate, but all ranks must give the same.
func (f *File) SetOffset(offset int64) { f.offset = offset }

// Size returns the file's length in bytes.
func (f *File) Size() int64 { return f.size }

// Commit is collective. It waits until all that was written is on the disk, puts the file in
// its place in one step, and closes it. It refuses a file to which a write has failed.
func (f *File) Commit(ctx context.Context) error {
	defer f.Close()
	failure := f.usable(true)
	if failure == nil && f.failed != nil {
		failure = fmt.Errorf("%s is incomplete: %w", f.draft.Path, f.failed)
	}
	if failure == nil {
		failure = fileio.SyncAndClose(ctx, f.file)
		f.file = nil
	}
	if err := ShareError(ctx, f.c, failure); err != nil {
		return err
	}
	if f.c.at.Rank == 0 {
		failure = f.draft.Publish(ctx)
	}
	return ShareError(ctx, f.c, failure)
}

// Close is not collective, and may be repeated. It discards a file that was created and has
// not been committed.
func (f *File) Close() (err error) {
	if f.file != nil {
		err = f.file.Close()
	}
	if f.writing() {
		os.Remove(f.draft.Temporary) // it is gone if another rank was first, or after Commit
	}
	f.file, f.draft = nil, fileio.Draft{}
	return err
}

func (f *File) usable(write bool) error {
	switch {
	case f.file == nil:
		return fault.Argumentf("the file is closed")
	case write && !f.writing():
		return fault.Argumentf("%s was opened for reading", f.file.Name())
	case f.offset < 0 || f.offset > maxIndex:
		return fault.Argumentf("the file's offset is %d", f.offset)
	}
	return nil
}

// tiling checks that the blocks of all ranks cover an array exactly once. Each has its start
// and then its count. Together, the ranks look at every pair.
func tiling(shape, blocks []int, ranks, me int) error {
	dims, total := len(shape), 0
	block := func(rank int) (start, count []int) {
		return blocks[2*dims*rank:][:dims], blocks[(2*rank+1)*dims:][:dims]
	}
	start, count := block(me)
	for rank := range ranks {
		otherStart, otherCount := block(rank)
		total += product(otherCount)
		overlap := rank != me
		for d := range shape {
			overlap = overlap && max(start[d], otherStart[d]) < min(start[d]+count[d], otherStart[d]+otherCount[d])
		}
		if overlap {
			return fault.Argumentf("the block of rank %d, at %v of %v, overlaps that of rank %d, at %v of %v", me, start, count, rank, otherStart, otherCount)
		}
	}
	if total != product(shape) {
		return fault.Argumentf("the blocks have %d of the %d elements of an array of %v", total, product(shape), shape)
	}
	return nil
}

func product(numbers []int) int {
	p := 1
	for _, n := range numbers {
		p *= n
	}
	return p
}
