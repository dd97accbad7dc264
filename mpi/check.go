package mpi

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/mpi/internal/audit"
)

// Check says why an executable on this host would keep its own MPI. It finds no fault with
// one that uses no MPI, nor with a script.
func Check(path string) error {
	if file, err := macho.Open(path); err == nil {
		defer file.Close()
		if libraries, _ := file.ImportedLibraries(); slices.ContainsFunc(libraries, looksLikeMPI) {
			return unusable(path, "uses MPI, and "+audit.ErrNotLinux.Error(), "run it on Linux")
		}
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if hasMPICode(file) {
		return staticError(path)
	}
	if !importsMPI(file) {
		return nil
	}
	switch {
	case file.Class != elf.ELFCLASS64:
		return unusable(path, "is a 32-bit MPI program", "build it for 64 bits")
	case strings.Contains(interpreter(file), "musl"):
		return unusable(path, "is an MPI program for musl, whose loader cannot be given rankwire's library", "build it for glibc")
	case changesIdentity(path):
		return unusable(path, "is setuid or setgid, and the loader gives such a program no other MPI library", "run a copy without that bit")
	}
	if err := audit.Available(); err != nil {
		return fmt.Errorf("%s uses MPI, but %w", path, err)
	}
	return nil
}

func staticError(program string) error {
	return unusable(program, "has an MPI linked into it statically, which rankwire cannot replace", "link it to the shared library")
}

func looksLikeMPI(library string) bool {
	name, _, _ := strings.Cut(filepath.Base(library), ".")
	return slices.Contains([]string{"libmpi", "libmpich", "libmpifort", "libmpichfort"}, name) || strings.HasPrefix(name, "libmpi_")
}

func interpreter(file *elf.File) string {
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			return string(name)
		}
	}
	return ""
}

func containsMPI(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return hasMPICode(file)
}

// hasMPICode looks for words from the error messages of MPI_Init in MPICH and in Open MPI,
// which outlast strip. Go programs are passed over: this one has the words too.
func hasMPICode(file *elf.File) bool {
	constants := file.Section(".rodata")
	if constants == nil || file.Section(".go.buildinfo") != nil {
		return false
	}
	// Every job waits for this. What lies beyond the limit is left to the traps.
	const limit = 32 << 20
	return containsAny(io.LimitReader(constants.Open(), limit), "MPIR_Init_thread", "MPII_Init_thread", "ompi_mpi_init: ")
}

func containsAny(r io.Reader, words ...string) bool {
	const overlap = 32 // No word is longer.
	window := make([]byte, 64<<10)
	for {
		n, err := io.ReadFull(r, window[overlap:])
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(window[:overlap+n], []byte(word)) }) {
			return true
		}
		if err != nil {
			return false
		}
		copy(window, window[len(window)-overlap:])
	}
}

// changesIdentity reports whether running a file would give the process another user or group.
func changesIdentity(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	owner := info.Sys().(*syscall.Stat_t)
	return info.Mode()&os.ModeSetuid != 0 && int(owner.Uid) != os.Getuid() || info.Mode()&os.ModeSetgid != 0 && int(owner.Gid) != os.Getgid()
}

// Readiness says whether MPI programs can run on this host, without building anything. It
// returns the library's directory, or nothing if the first such program will build it.
func Readiness() (dir string, err error) {
	if err := audit.Available(); err != nil {
		return "", err
	}
	if dir := Bundled(); dir != "" {
		return dir, nil
	}
	if _, dir, err = cached(); err != nil || IsLibrary(dir) {
		return dir, err
	}
	_, err = findToolchain()
	return "", err
}
