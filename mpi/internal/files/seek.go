package files

import (
	"math"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

var (
	seekSet     = abi.Named("MPI_SEEK_SET")
	seekCurrent = abi.Named("MPI_SEEK_CUR")
	seekEnd     = abi.Named("MPI_SEEK_END")
)

// target returns where a seek leads a pointer.
func (f *File) target(v *view, pointer, offset, whence int) (int, error) {
	switch whence {
	case seekSet.Value:
		pointer = 0
	case seekCurrent.Value:
	case seekEnd.Value:
		size, err := f.disk.Size()
		if err != nil {
			return 0, classified(err)
		}
		pointer = v.end(int(size))
	default:
		return 0, abi.Errorf(abi.ErrArg, "whence is %d, and not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence)
	}
	if offset > math.MaxInt-pointer || pointer+offset < 0 {
		return 0, abi.Errorf(abi.ErrArg, "moving by %d from the offset %d leaves the view", offset, pointer)
	}
	return pointer + offset, nil
}

//mpi:call MPI_File_seek
func seek(f *File, offset, whence int) error {
	f.open().amode.wantRandomAccess()
	f.mu.Lock()
	defer f.mu.Unlock()
	pointer, err := f.target(f.view, f.pointer, offset, whence)
	if err == nil {
		f.pointer = pointer
	}
	return err
}

//mpi:call MPI_File_get_position
func getPosition(f *File, out abi.Out) {
	f.open().amode.wantRandomAccess()
	f.mu.Lock()
	defer f.mu.Unlock()
	out.Set(f.pointer)
}

//mpi:call MPI_File_seek_shared
func seekShared(f *File, offset, whence int) error {
	f.amode.wantRandomAccess()
	f.settle()
	err := f.team.agree(seekSharedLabel, nil, same{"offset", offset}, same{"whence", whence})
	if err != nil {
		return err
	}
	if f.team.leads() {
		err = f.moveShared(offset, whence)
	}
	return f.team.agree(seekSharedLabel, err)
}

func (f *File) moveShared(offset, whence int) error {
	old, err := f.shared.add(0)
	if err != nil {
		return err
	}
	pointer, err := f.target(f.currentView(), old, offset, whence)
	if err != nil {
		return err
	}
	_, err = f.shared.add(pointer - old)
	return err
}

//mpi:call MPI_File_get_position_shared
func getSharedPosition(f *File, out abi.Out) error {
	pointer, err := f.open().shared.add(0)
	out.Set(pointer)
	return err
}
