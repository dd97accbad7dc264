package mpi

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// fileFor returns our file for a soname, or for the longer name of one release of it.
func fileFor(name string) string {
	for _, a := range table.ABIs {
		if slices.ContainsFunc(a.Sonames(), func(soname string) bool { return strings.HasPrefix(name+".", soname+".") }) {
			return a.Sonames()[0]
		}
	}
	return ""
}

// replacement returns our file for a name or path that the loader is about to try, or
// nothing. A versioned name needs no MPI to be installed. A path must exist, since programs
// try several to learn which MPI there is.
func replacement(name, cwd string) string {
	base := filepath.Base(name)
	switch base {
	case coreFile:
		return coreFile
	case name:
		return fileFor(name)
	}
	path := within(cwd, name)
	if _, err := os.Stat(path); err != nil && !strings.Contains(name, "$") { // The loader has yet to expand $ORIGIN.
		return ""
	}
	if file := fileFor(base); file != "" {
		return file
	}
	return fileFor(sonameOf(path))
}

func within(cwd, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return cwd + "/" + path // Join would resolve ".." before the links.
}

func sonameOf(path string) string {
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	names, _ := file.DynString(elf.DT_SONAME)
	return strings.Join(names, "")
}
