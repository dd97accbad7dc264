package mpi

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// CheckCommand is [Check] for an executable with its arguments and working directory. It also
// looks behind an env that clears the environment: neither the loader's module nor the traps
// reach the program that follows, so only the command line can give it away.
func CheckCommand(path string, args []string, dir string) error {
	if filepath.Base(path) == "env" {
		if program := startedBare(args, dir); program != "" && usesMPI(program) {
			return unusable(program, "uses MPI, and env clears the variables that make it a rank", "put that env before rankwire")
		}
	}
	return Check(path)
}

// startedBare returns the path of the program that env would start in a cleared environment. It
// returns nothing if there is none, or if an option that it does not know leaves any doubt.
func startedBare(args []string, dir string) string {
	cleared := false
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		switch option := args[0]; {
		case option == "-" || option == "-i" || option == "--ignore-environment":
			cleared = true
		case (option == "-u" || option == "--unset") && len(args) > 1:
			args = args[1:]
		case (option == "-C" || option == "--chdir") && len(args) > 1:
			dir, args = within(dir, args[1]), args[1:]
		case option != "--":
			return ""
		}
		args = args[1:]
	}
	search := "/bin:/usr/bin" // what execvp uses without a PATH
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		if value, is := strings.CutPrefix(args[0], "PATH="); is {
			search = value
		}
	}
	if !cleared || len(args) == 0 {
		return ""
	}
	if strings.Contains(args[0], "/") {
		return within(dir, args[0])
	}
	for _, place := range filepath.SplitList(search) {
		if path, err := exec.LookPath(within(dir, filepath.Join(place, args[0]))); err == nil {
			return path
		}
	}
	return ""
}

func usesMPI(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return importsMPI(file) || hasMPICode(file)
}

func importsMPI(file *elf.File) bool {
	libraries, _ := file.ImportedLibraries()
	return slices.ContainsFunc(libraries, looksLikeMPI)
}
