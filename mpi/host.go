package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/mpi/internal/audit"
)

// HostConfig describes a job to one of its hosts. The functions are called on many
// goroutines, and only if a process loads an MPI.
type HostConfig struct {
	Off  bool // programs keep their own MPI
	Size int  // of the whole job

	// Supply returns the path on this host of one of the library's files, as
	// [Library.File] does. It may take as long as a build.
	Supply func(name string) (string, error)

	// Refused hears why the job cannot go on, once, before the process that found out ends.
	Refused func(error)
}

// Host gives rankwire's library to the processes that a job has on this host.
type Host struct {
	cfg     HostConfig
	server  *audit.Server // nil if the library cannot be given here
	refusal sync.Once
}

// Open prepares this host. It cannot fail, because most jobs use no MPI. Where the library
// cannot be given, [Check] and the variables of [Host.Environ] stop those that do.
func Open(cfg HostConfig) *Host {
	h := &Host{cfg: cfg}
	if !cfg.Off {
		h.server, _ = audit.Listen(policy{h})
	}
	return h
}

// Close stops giving the library to further processes.
func (h *Host) Close() { h.server.Close() }

// Environ returns the environment of a rank that would otherwise have env.
func (h *Host) Environ(env []string) []string {
	env = withoutTraps(h.server.Environ(env))
	if h.cfg.Off || h.cfg.Size == 1 {
		return env
	}
	return withTraps(env, h.server != nil)
}

func (h *Host) refuse(err error) error {
	h.refusal.Do(func() { h.cfg.Refused(err) })
	return err
}

// A policy leaves alone the ranks of another launcher that one of our ranks has started.
type policy struct{ *Host }

func (p policy) Searching(pid int, name string) (string, error) {
	file := replacement(name, procPath(pid, "cwd"))
	if file == "" || file != coreFile && jobenv.UnderAnotherLauncher(pid) {
		return "", nil
	}
	path, err := p.cfg.Supply(file)
	if err != nil {
		return "", p.refuse(fmt.Errorf("%s loads MPI, but %w", programOf(pid), err))
	}
	return path, nil
}

func (p policy) Loaded(pid int, path string) error {
	if p.cfg.Size == 1 || jobenv.UnderAnotherLauncher(pid) {
		return nil
	}
	program := programOf(pid)
	switch {
	case path == "" && containsMPI(procPath(pid, "exe")):
		return p.refuse(staticError(program))
	case path != "" && containsMPI(within(procPath(pid, "cwd"), path)):
		return p.refuse(unusable(program, "loads "+path+", an MPI whose ABI rankwire does not offer",
			"build it for Open MPI 3 to 5, MPICH or the standard ABI"))
	}
	return nil // The file may only forward to an MPI, which is then loaded next.
}

func procPath(pid int, entry string) string { return filepath.Join("/proc", strconv.Itoa(pid), entry) }

func programOf(pid int) string {
	if path, err := os.Readlink(procPath(pid, "exe")); err == nil {
		return path
	}
	return "a rank"
}

// unusable words the refusal of a program.
func unusable(program, fault, remedy string) error {
	return errors.New(program + " " + fault + ", so each rank would be a world of one; " + remedy + ", or give --mpi off if the ranks are meant to be independent")
}
