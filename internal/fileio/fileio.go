// Package fileio moves data between the ranks of a communicator and one file, at the byte
// level. Each rank names its places in the file with a layout.
//
// Long runs are read or written by their own rank. Short ones would cost a system call each,
// so they go in two phases: the file is cut into stripes, each rank handles one stripe in
// each round with one system call, and a collective moves the pieces to or from it.
//
// A rank that acts alone, through [File.Do], joins short runs that lie close together into
// clusters, each of which takes a few system calls.
package fileio

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/rankwire/rankwire/internal/layout"
)

const (
	// longRun is the average length, in bytes, from which runs need no gathering.
	longRun = 128 << 10
	// Ranks that share a page cache do better alone if the holes that they pass over are at most
	// some times their data, and the runs of a write are so long that they share few cache lines.
	cheapHoles, unsharedRun = 3, 256
	// fewHoles is the bytes that a read copies from that cache in about the time of a gathering's rounds.
	fewHoles = 128 << 10
	// stripeBytes is large enough for a file system, and small enough to stay in cache.
	stripeBytes = 1 << 20
	// directBytes bounds one system call, and so the time to notice a cancellation.
	directBytes = 8 << 20
)

// Transfer is one rank's part in a collective read or write. All ranks give the same Base and Unit,
// and a Where that is not nil.
type Transfer struct {
	Call
	File *File
	Access
	// Partial lets a read stop at the end of the file, as that of [File.Do] does.
	Partial bool
	// Independent, on any rank, has each rank make its own access.
	Independent bool

	// Moved is the result: how many bytes of Data were read or written, unless a rank failed.
	Moved int

	failure error // the first of this rank's file
}

// Run is collective. A rank whose file fails goes on serving the others, and returns that as
// failure; the ranks have yet to share it. An error means that the communicator has failed.
func (t *Transfer) Run(ctx context.Context) (failure, err error) {
	start, gather, err := t.choose(ctx)
	switch {
	case err != nil:
		return nil, err
	case !gather:
		if t.File.Method == Sieve && t.Place.Size > 1 { // the holes may be another rank's runs
			t.File = &File{File: t.File.File, Method: RunByRun}
		}
		t.Moved = t.access(ctx, t.Access, t.Partial)
		return t.failure, nil
	case t.Partial && !t.Write:
		t.stopAtEnd()
	}
	t.Moved = t.Data.Len
	if t.Where.Ascending() {
		err = t.gathered(ctx, start)
	} else {
		err = t.sorted(ctx, start)
	}
	return t.failure, err
}

// choose has the ranks decide whether to gather, and finds the lowest place of any.
func (t *Transfer) choose(ctx context.Context) (start int, gather bool, err error) {
	start = math.MaxInt
	if t.Where.Size() > 0 {
		start, _ = t.Where.Bounds()
	}
	content, willing := 1, 1
	if t.Independent || t.Place.Size == 1 {
		willing = 0
	} else if t.gains() {
		content = 0
	}
	least := []int{start, content, willing}
	err = t.Least(ctx, least)
	return least[0], least[1] == 0 && least[2] == 1, err
}

// gains reports whether gathering would make this rank's access cheaper.
func (t *Transfer) gains() bool {
	runs, holes, near := 0, 0, nearby/t.Unit
	end, _ := t.Where.Bounds()
	t.Where.Strips(0, t.Where.Size(), func(s layout.Strip) bool {
		runs += s.Count
		holes += min(max(s.Offset-end, end-s.Offset), near) + (s.Count-1)*min(max(s.Stride-s.Length, s.Length-s.Stride), near)
		end = s.Offset + (s.Count-1)*s.Stride + s.Length
		return true
	})
	if runs <= 1 { // however short that one is
		return false
	}
	average := t.Data.Len / runs
	alone := holes <= cheapHoles*t.Where.Size()
	if t.Write {
		alone = alone && average >= unsharedRun
	} else {
		alone = alone || holes*t.Unit <= fewHoles
	}
	return average < longRun && (t.File.Method != Map || !alone)
}

// stopAtEnd cuts a read before its first byte that the file lacks.
func (t *Transfer) stopAtEnd() {
	if t.Data.Len == 0 {
		return
	}
	var size int64
	size, t.failure = t.File.Size()
	if _, high := t.reach(); high <= size {
		return
	}
	end, units := int((size-t.Base)/int64(t.Unit)), 0
	for offset, n := range t.Where.Runs {
		units += min(n, max(end-offset, 0))
		if offset+n > end {
			break
		}
	}
	t.Where, t.Data = t.Where.Slice(0, units), t.Data.Slice(0, units*t.Unit)
}

// sorted gathers a copy of the data that is in the file's order.
func (t *Transfer) sorted(ctx context.Context, start int) error {
	union, picks := t.Where.Union()
	data, packed := t.Data, make([]byte, union.Size()*t.Unit)
	picked, _ := picks.Over(packed, t.Unit) // picks counts within the union
	if t.Write {
		layout.Copy(picked, data)
	}
	t.Where, t.Data = union, layout.Plain(packed)
	err := t.gathered(ctx, start)
	if !t.Write {
		layout.Copy(data, picked)
	}
	return err
}

// firstFrom returns the place of a unit of the data, or MaxInt past its end.
func (t *Transfer) firstFrom(at int) int {
	if at == t.Where.Size() {
		return math.MaxInt
	}
	return t.Where.Offset(at)
}

// access reads or writes, unless the file has failed.
func (t *Transfer) access(ctx context.Context, a Access, partial bool) (moved int) {
	if t.failure != nil {
		return 0
	}
	moved, t.failure = t.File.Do(ctx, a)
	if t.failure == nil && moved < a.Data.Len && !partial {
		_, end := a.reach()
		t.failure = fmt.Errorf("the file ends before byte %d: %w", end, io.ErrUnexpectedEOF)
	}
	return moved
}
