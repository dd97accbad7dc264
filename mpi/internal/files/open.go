package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/internal/fileio"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// drivers are the prefixes with which programs tell ROMIO the kind of a mounted file system.
var drivers = []string{"ufs", "nfs", "lustre", "gpfs", "panfs", "xfs", "pvfs2", "beegfs", "ime", "daos", "quobyte", "testfs"}

// pathOf takes such a prefix off a name. Any other colon is part of the path.
func pathOf(name string) string {
	if prefix, path, found := strings.Cut(name, ":"); found && slices.Contains(drivers, strings.ToLower(prefix)) {
		return path
	}
	return name
}

//mpi:call MPI_File_open
func open(comm core.Handle[*core.Comm], name string, mode int, info *core.Info, out core.Ref[*File]) error {
	out.SetNull()
	c := comm.Get()
	if c.Inter() {
		return core.NoFile.Own(abi.Errorf(abi.ErrComm, "an intercommunicator cannot open a file"))
	}
	own, err := core.Duplicate(c.Engine, openLabel)
	if err != nil {
		return core.NoFile.Own(err)
	}
	f := &File{team: team{own}, amode: amode(mode), view: defaultView(), hints: honoured(defaultHints, info)}
	f.shared.team = f.team
	if err := f.start(pathOf(name), info); err != nil {
		_ = f.release() // the first error says more
		return core.NoFile.Own(err)
	}
	f.SetErrhandler(core.NoFile.Errhandler)
	out.SetNew(f)
	return nil
}

// start opens the file on the leader, which may create it, and then on the others.
func (f *File) start(path string, info *core.Info) (err error) {
	if err := f.team.agree(openLabel, f.amode.check(), same{"amode", int(f.amode)}); err != nil {
		return err
	}
	if f.team.leads() {
		err = f.create(path, info)
	}
	if err := f.team.agree(openLabel, err); err != nil {
		return err
	}
	if !f.team.leads() {
		err = f.openDisk(path, 0, 0)
	}
	if err := f.team.agree(openLabel, err); err != nil {
		return err
	}
	if err := f.chooseMethod(info); err != nil {
		return err
	}
	return f.shared.start(f.pointer)
}

func (f *File) create(path string, info *core.Info) error {
	flags := 0
	if f.amode.has(modeCreate) {
		flags = os.O_CREATE | os.O_EXCL*bit(f.amode.has(modeExclusive))
	}
	permissions, err := permissionsOf(info)
	if err != nil {
		return err
	}
	if f.amode.has(modeDeleteOnClose) {
		f.doomed = path
		if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) { // the program may leave it
			f.doomed = dir + "/" + path
		}
	}
	return f.openDisk(path, flags, permissions)
}

// openDisk opens the file for reading too where it may, because that makes fine-grained writes cheap.
func (f *File) openDisk(path string, flags int, permissions fs.FileMode) error {
	access, method := os.O_RDWR, fileio.Map
	if f.amode.has(modeReadOnly) {
		access = os.O_RDONLY
	}
	file, err := os.OpenFile(path, flags|access, permissions)
	if errors.Is(err, fs.ErrPermission) && f.amode.has(modeWriteOnly) {
		method = fileio.RunByRun
		file, err = os.OpenFile(path, flags|os.O_WRONLY, permissions)
	}
	if err != nil {
		return err
	}
	f.disk = &fileio.File{File: file, Method: method}
	facts, err := file.Stat()
	switch {
	case err != nil:
		return err
	case facts.IsDir():
		return &fs.PathError{Op: "open", Path: path, Err: syscall.EISDIR}
	case !facts.Mode().IsRegular():
		f.disk.Method = fileio.RunByRun
	}
	if f.amode.has(modeAppend) {
		f.pointer = int(facts.Size())
	}
	return nil
}

// chooseMethod has the ranks take the fastest way of writing between holes that is safe for all.
func (f *File) chooseMethod(info *core.Info) error {
	local, hint := f.disk.Local(), hintOf(info.Pairs(), sieveHint)
	all := []int{bit(local), bit(local && hint != enable), bit(f.disk.Lockable() == nil), bit(f.disk.Method != fileio.RunByRun && hint != disable)}
	if err := f.team.call(openLabel).Least(core.Forever, all); err != nil {
		return err
	}
	f.local = all[0] == 1
	switch mappable, lockable, allowed := all[1] == 1, all[2] == 1, all[3] == 1; {
	case allowed && mappable:
		f.disk.Method = fileio.Map
	case allowed && lockable:
		f.disk.Method = fileio.SieveLocked
	default:
		f.disk.Method = fileio.RunByRun
	}
	f.hints = f.hints.With(core.Hint{Key: sieveHint, Value: hint})
	return nil
}

//mpi:call MPI_File_close
func closeFile(handle core.Ref[*File]) error {
	f := handle.Get()
	f.settle()
	failure := f.disk.Close()
	f.disk = nil
	err := f.team.agree(closeLabel, failure)
	if f.amode.has(modeDeleteOnClose) {
		err = cmp.Or(err, f.team.agree(closeLabel, f.removeDoomed()))
	}
	err = f.Own(cmp.Or(err, f.release()))
	handle.SetNull()
	if err == nil { // otherwise the error handler has yet to be given the file
		f.Release()
	}
	return err
}

func (f *File) removeDoomed() error {
	if !f.team.leads() {
		return nil
	}
	if err := remove(f.doomed); !errors.Is(err, fs.ErrNotExist) { // another handle may have been first
		return err
	}
	return nil
}

// release gives back what the file holds, without the other ranks.
func (f *File) release() error {
	if f.disk != nil {
		f.disk.Close()
	}
	err := f.shared.free()
	f.team.Free()
	return err
}

//mpi:call MPI_File_delete
func deleteFile(name string, _ *core.Info) error { return classified(remove(pathOf(name))) }

// remove is unlike os.Remove in that it leaves directories alone.
func remove(path string) error {
	if err := syscall.Unlink(path); err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}
