package files

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_File_read MPI_File_iread
func read(f *File, buf core.Buffer, form core.Form) error {
	return f.access(reading, buf).atPointer().independently(form)
}

//mpi:call MPI_File_read_at MPI_File_iread_at
func readAt(f *File, offset int, buf core.Buffer, form core.Form) error {
	return f.access(reading, buf).at(offset).independently(form)
}

//mpi:call MPI_File_read_all MPI_File_iread_all
func readAll(f *File, buf core.Buffer, form core.Form) error {
	return f.access(reading, buf).atPointer().collectively(form)
}

//mpi:call MPI_File_read_at_all MPI_File_iread_at_all
func readAtAll(f *File, offset int, buf core.Buffer, form core.Form) error {
	return f.access(reading, buf).at(offset).collectively(form)
}

//mpi:call MPI_File_read_shared MPI_File_iread_shared
func readShared(f *File, buf core.Buffer, form core.Form) error {
	return f.access(reading, buf).atShared(form)
}

//mpi:call MPI_File_read_ordered
func readOrdered(f *File, buf core.Buffer, status abi.Status) error {
	bytes, err := f.access(reading, buf).inRankOrder()
	status.Set(receipt(bytes))
	return err
}

//mpi:call MPI_File_write MPI_File_iwrite
func write(f *File, buf core.Buffer, form core.Form) error {
	return f.access(writing, buf).atPointer().independently(form)
}

//mpi:call MPI_File_write_at MPI_File_iwrite_at
func writeAt(f *File, offset int, buf core.Buffer, form core.Form) error {
	return f.access(writing, buf).at(offset).independently(form)
}

//mpi:call MPI_File_write_all MPI_File_iwrite_all
func writeAll(f *File, buf core.Buffer, form core.Form) error {
	return f.access(writing, buf).atPointer().collectively(form)
}

//mpi:call MPI_File_write_at_all MPI_File_iwrite_at_all
func writeAtAll(f *File, offset int, buf core.Buffer, form core.Form) error {
	return f.access(writing, buf).at(offset).collectively(form)
}

//mpi:call MPI_File_write_shared MPI_File_iwrite_shared
func writeShared(f *File, buf core.Buffer, form core.Form) error {
	return f.access(writing, buf).atShared(form)
}

//mpi:call MPI_File_write_ordered
func writeOrdered(f *File, buf core.Buffer, status abi.Status) error {
	bytes, err := f.access(writing, buf).inRankOrder()
	status.Set(receipt(bytes))
	return err
}
