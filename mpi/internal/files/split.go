package files

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// split is a split collective call between its two halves. The first does all the work, as MPI allows.
type split struct {
	*direction
	bytes int
}

// idle returns the file, and refuses one that has a split call in progress.
func (f *File) idle() *File {
	if f.split != nil {
		abi.Refuse(errIO, "the file has a split collective call that has not ended")
	}
	return f
}

// begun takes the outcome of a first half.
func (a access) begun(steps func(access) (bytes int, err error)) error {
	bytes, err := steps(a)
	if err == nil {
		a.file.split = &split{a.direction, bytes}
	}
	return err
}

func (f *File) end(d *direction, status abi.Status) {
	if f.split == nil || f.split.direction != d {
		abi.Refuse(errIO, "no such split collective call has begun on the file")
	}
	status.Set(receipt(f.split.bytes))
	f.split = nil
}

//mpi:call MPI_File_read_all_begin
func beginReadAll(f *File, buf core.Buffer) error {
	return f.idle().access(reading, buf).atPointer().begun(access.inTurn)
}

//mpi:call MPI_File_read_at_all_begin
func beginReadAtAll(f *File, offset int, buf core.Buffer) error {
	return f.idle().access(reading, buf).at(offset).begun(access.inTurn)
}

//mpi:call MPI_File_read_ordered_begin
func beginReadOrdered(f *File, buf core.Buffer) error {
	return f.idle().access(reading, buf).begun(access.inRankOrder)
}

//mpi:call MPI_File_read_all_end MPI_File_read_at_all_end MPI_File_read_ordered_end
func endRead(f *File, _ abi.Address, status abi.Status) { f.end(reading, status) }

//mpi:call MPI_File_write_all_begin
func beginWriteAll(f *File, buf core.Buffer) error {
	return f.idle().access(writing, buf).atPointer().begun(access.inTurn)
}

//mpi:call MPI_File_write_at_all_begin
func beginWriteAtAll(f *File, offset int, buf core.Buffer) error {
	return f.idle().access(writing, buf).at(offset).begun(access.inTurn)
}

//mpi:call MPI_File_write_ordered_begin
func beginWriteOrdered(f *File, buf core.Buffer) error {
	return f.idle().access(writing, buf).begun(access.inRankOrder)
}

//mpi:call MPI_File_write_all_end MPI_File_write_at_all_end MPI_File_write_ordered_end
func endWrite(f *File, _ abi.Address, status abi.Status) { f.end(writing, status) }
