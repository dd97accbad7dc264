// Package audit lets a launcher choose the MPI library of the processes that it starts.
//
// LD_LIBRARY_PATH cannot do that: DT_RPATH and full paths beat it. So every process of a job
// loads a small module through LD_AUDIT, which asks a [Server] whenever the loader looks for
// a library that may be an MPI. Other processes never talk to the server.
//
// The module is needed before anyone knows whether a job uses MPI, also on hosts with no C
// compiler. So its few kilobytes are committed beside their source, in module/.
package audit

//go:generate go run ./compile

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

//go:embed module/*.so
var modules embed.FS

const moduleName = "rankwire-audit.so"

// platforms says which module serves each value of the loader's $PLATFORM. The empty one
// is for a path that a shell has expanded.
var platforms = map[string]map[string]string{
	"amd64": {"": "amd64", "x86_64": "amd64", "haswell": "amd64", "xeon_phi": "amd64", "i686": "386", "i586": "386"},
	"arm64": {"": "arm64", "aarch64": "arm64"},
}[runtime.GOARCH]

// ErrNotLinux says that the loader knows no LD_AUDIT.
var ErrNotLinux = errors.New("rankwire's MPI library needs Linux")

// Available says why [Listen] would fail on this host.
func Available() error {
	_, err := install()
	return err
}

// install puts the module on this host's disk, and returns its entry for LD_AUDIT.
func install() (string, error) {
	if runtime.GOOS != "linux" {
		return "", ErrNotLinux
	}
	own, err := modules.ReadFile("module/" + runtime.GOARCH + ".so")
	if err != nil {
		return "", fmt.Errorf("rankwire has no MPI library for %s", runtime.GOARCH)
	}
	version := fmt.Sprintf("%.6x", sha256.Sum256(own))
	var failures []error
	for _, place := range []func() (string, error){cacheDir, privateTempDir} {
		dir, err := place()
		if err == nil {
			dir = filepath.Join(dir, "audit", version)
			err = installIn(dir, own)
		}
		if err == nil {
			return filepath.Join(dir, "$PLATFORM", moduleName), nil
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("the loader's module cannot be installed: %w", errors.Join(failures...))
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "rankwire"), err
}

// privateTempDir serves accounts that have no home to write to.
func privateTempDir() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprint("rankwire-", os.Geteuid()))
	_ = os.Mkdir(dir, 0o700) // what counts is what is there now
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if info.Mode()&(os.ModeType|0o077) != os.ModeDir || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a private directory", dir)
	}
	return filepath.Abs(dir)
}

func installIn(dir string, own []byte) error {
	const longest = 254 // The loader skips a longer entry, and says nothing.
	if strings.ContainsAny(dir, ":$") || len(filepath.Join(dir, "$PLATFORM", moduleName)) > longest {
		return fmt.Errorf("LD_AUDIT cannot name %s", dir)
	}
	for platform, arch := range platforms {
		module, _ := modules.ReadFile("module/" + arch + ".so") // it is embedded
		if err := keep(filepath.Join(dir, platform, moduleName), module); err != nil {
			return err
		}
	}
	return checkExecutable(filepath.Join(dir, moduleName), len(own))
}

// keep writes a file unless it is already right. That also repairs what a crash or a
// cleaner of old files has left, so the file needs no fsync.
func keep(path string, content []byte) error {
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // removes only what was not completed
	if _, err := file.Write(content); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// checkExecutable maps a file as the loader would, which a mount with noexec refuses.
func checkExecutable(path string, size int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	pages, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_EXEC, syscall.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("%s cannot be mapped as code: %w", path, err)
	}
	return syscall.Munmap(pages)
}

// Environ returns env with the variables that lead to s, in place of those of an outer
// job. The user's own modules stay, and come first. A nil server only removes.
func (s *Server) Environ(env []string) []string {
	var kept, entries []string
	for _, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "LD_AUDIT":
			entries = strings.Split(value, ":")
		case socketVariable:
		default:
			kept = append(kept, entry)
		}
	}
	entries = slices.DeleteFunc(entries, func(path string) bool { return path == "" || filepath.Base(path) == moduleName })
	if s != nil {
		entries = append(entries, s.module)
		kept = append(kept, socketVariable+"="+s.name)
	}
	if len(entries) > 0 {
		kept = append(kept, "LD_AUDIT="+strings.Join(entries, ":"))
	}
	return kept
}
