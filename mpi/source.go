package mpi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/version"
)

// A source is the module that the library is built from.
type source struct {
	dir     string // empty if the module must be downloaded
	release string // PATH@VERSION of a module that cannot change, or empty for a checkout
	sum     string // its checksum, if known
}

// ownSource returns the source of this executable.
func ownSource() (source, error) {
	_, file, _, _ := runtime.Caller(0)
	self, _ := os.Executable()
	cwd, _ := os.Getwd()
	return findSource(version.Module(), filepath.Dir(filepath.Dir(file)), filepath.Dir(self), cwd)
}

// findSource takes the directory that the executable was compiled in, which -trimpath hides,
// and places that may be within the checkout if that directory is gone.
func findSource(m debug.Module, compiledIn string, near ...string) (source, error) {
	if m.Replace != nil {
		m = *m.Replace
	}
	var src source
	if isModule(compiledIn) {
		src.dir = compiledIn
	}
	published := strings.HasPrefix(m.Version, "v") && !strings.HasSuffix(m.Version, "+dirty")
	if src.dir == "" && !published {
		src.dir = enclosingModule(near)
	}
	if m.Sum != "" || src.dir == "" && published {
		src.release, src.sum = m.Path+"@"+m.Version, m.Sum
	}
	if src == (source{}) {
		return src, errors.New("rankwire's MPI library is built on first use, but the checkout that this rankwire came from is gone, or hidden by -trimpath; " +
			"run it within the checkout, install it again, or use a release archive")
	}
	return src, nil
}

func isModule(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return filepath.IsAbs(dir) && regexp.MustCompile(`(?m)^module `+regexp.QuoteMeta(version.Path)+`\s*$`).Match(text)
}

func enclosingModule(places []string) string {
	for _, dir := range places {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if isModule(dir) {
				return dir
			}
		}
	}
	return ""
}

// identity tells this source from others, on this platform. Hosts may share a cache.
func (s source) identity() string {
	name := s.release
	if name == "" {
		name = s.dir
	}
	return fmt.Sprintf("%s-%.8x", runtime.GOARCH, sha256.Sum256([]byte(name)))
}

// state changes whenever a build could give another result. For a checkout it rests on sizes
// and times, as make does, because every MPI job waits for it.
func (s source) state() string {
	sum := sha256.New()
	fmt.Fprintln(sum, s.sum, runtime.Version())
	if s.release == "" {
		_ = fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // The compiler cannot read it either.
			case entry.IsDir() && path != "." && isIgnored(entry.Name()):
				return fs.SkipDir
			case !entry.IsDir() && isInput(path):
				if info, err := os.Stat(filepath.Join(s.dir, path)); err == nil {
					fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
				}
			}
			return nil
		})
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// isIgnored reports whether the go command passes over a name.
func isIgnored(name string) bool {
	return name == "testdata" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "_test.go")
}

// isInput counts every file of the library's own packages, which embed some.
func isInput(path string) bool {
	code := slices.Contains([]string{".go", ".s", ".c", ".h", ".mod", ".sum"}, filepath.Ext(path))
	return (code || strings.HasPrefix(path, "mpi/")) && !isIgnored(filepath.Base(path))
}
