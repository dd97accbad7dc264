package procs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// LookPath finds an executable as a rank's shell would: in the PATH that env
// sets, or else in this process's own. Like [exec.LookPath], it passes over
// relative directories. It returns nothing if there is none.
func LookPath(name string, env []string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		path, _ := Lookup(append([]string{"PATH=" + os.Getenv("PATH")}, env...), "PATH")
		for _, dir := range filepath.SplitList(path) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}
