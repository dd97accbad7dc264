// Package files serves MPI-IO. It turns a call into places in a file, and package fileio moves the data.
//
// A file has a communicator of its own. Its collective calls end alike on all ranks: if the file fails
// on one, all get that rank's error.
package files

//go:generate go run ../gen

import (
	"github.com/rankwire/rankwire/internal/fileio"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// File is an MPI_File.
type File struct {
	core.Object
	team   team
	disk   *fileio.File // nil once closed
	amode  amode
	doomed string // the path that closing removes
	local  bool   // every rank has the file on a file system of its own host
	shared sharedPointer

	// An independent call must not wait for other ranks, so it never queues behind a collective.
	collectives, independents queue

	mu      core.Mutex // for the rest
	view    *view
	pointer int // the individual one, in etypes
	hints   core.Hints
	split   *split
}

// Files is their table.
var Files = core.NewTable[*File]("File", errFile, nil)

// open returns the file, and refuses one whose handle only a request keeps alive.
func (f *File) open() *File {
	if f.disk == nil {
		abi.Refuse(errFile, "the file has been closed")
	}
	return f
}

// settle waits for the immediate calls, before one that changes what they use.
func (f *File) settle() {
	f.open().collectives.drain()
	f.independents.drain()
}

func (f *File) currentView() *view {
	f.open().mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

//mpi:call MPI_File_get_amode
func getAmode(f *File, out abi.Out) { out.Set(int(f.amode)) }

//mpi:call MPI_File_get_group
func getGroup(f *File, out core.Ref[*core.Group]) { out.Set(core.NewGroup(f.team.Members())) }

//mpi:call MPI_File_get_size
func getSize(f *File, out abi.Out) error {
	size, err := f.open().disk.Size()
	out.Set(int(size))
	return classified(err)
}

//mpi:call MPI_File_set_size
func setSize(f *File, size int) error { return f.resize(setSizeLabel, size, (*fileio.File).Resize) }

//mpi:call MPI_File_preallocate
func preallocate(f *File, size int) error {
	return f.resize(preallocateLabel, size, (*fileio.File).Preallocate)
}

// resize has rank 0 change the size, after the earlier calls of all ranks and before their later ones.
func (f *File) resize(name label, size int, change func(*fileio.File, int64) error) error {
	f.settle()
	err := f.amode.permits(true)
	if size < 0 {
		err = abi.Errorf(abi.ErrArg, "the size %d is negative", size)
	}
	if err := f.team.agree(name, err, same{"size", size}); err != nil {
		return err
	}
	if f.team.leads() {
		err = change(f.disk, int64(size))
	}
	return f.team.agree(name, err)
}

//mpi:call MPI_File_sync
func flush(f *File) error {
	f.settle()
	return f.team.agree(syncLabel, f.disk.Flush())
}

//mpi:call MPI_File_set_atomicity
func setAtomicity(f *File, atomic bool) (err error) {
	f.settle()
	if atomic {
		err = f.disk.Lockable()
	}
	if err != nil {
		err = abi.Errorf(abi.ErrUnsupported, "atomic mode needs a file system with locks: %w", err)
	}
	if err := f.team.agree(setAtomicityLabel, err, same{"flag", bit(atomic)}); err != nil {
		return err
	}
	f.disk.Atomic = atomic
	return nil
}

//mpi:call MPI_File_get_atomicity
func getAtomicity(f *File, out abi.Out) { out.SetFlag(f.open().disk.Atomic) }

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
