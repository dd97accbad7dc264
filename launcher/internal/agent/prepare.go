package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/mpi"
)

// Platform names the systems that can run this binary.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// keepShipped is how long an unused file stays in a host's cache.
const keepShipped = 7 * 24 * time.Hour

// Digest names a file by its content.
func Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

func prepare(l *link, p *Preparation) (*Ready, error) {
	ready := &Ready{}
	if err := CheckDir(p.Dir); err == nil {
		ready.Dir = p.Dir
	} else if p.DirRequired {
		return nil, err
	}
	if p.Debugger != "" {
		ready.Debugger = procs.LookPath(p.Debugger, p.Env)
	}
	program := p.Program
	if own := procs.LookPath(program.Name, p.Env); own != "" && !program.Built {
		ready.Path = own
		if program.Path != "" && p.Platform == Platform {
			digest, _ := Digest(own) // one that cannot be read can still be run
			ready.Differs = digest != "" && digest != program.Digest
		}
		return ready, p.Check(own)
	}
	switch {
	case program.Path == "":
		return nil, fmt.Errorf("%s is found neither there nor here", program.Name)
	case p.Platform != Platform:
		return nil, fmt.Errorf("%s is missing, and the launcher's copy is for %s, not %s; build and install it there", program.Name, p.Platform, Platform)
	}
	path, err := fetch(program, func() error { return l.send(&frame{Need: true}) }, func() ([]byte, error) {
		f, err := l.receive()
		return f.Chunk, err
	})
	if err != nil {
		return nil, err
	}
	ready.Path = path
	return ready, p.Check(path)
}

// Check says why the executable that was found on this host must not run.
func (p *Preparation) Check(path string) error {
	if !p.CheckMPI {
		return nil
	}
	return mpi.CheckCommand(path, p.Args, p.Dir)
}

// CheckDir says why dir cannot be a working directory on this host.
func CheckDir(dir string) error {
	if dir == "" {
		return errors.New("no working directory")
	}
	if _, err := os.Stat(dir + "/."); err != nil {
		return fmt.Errorf("working directory %s: %w", dir, errors.Unwrap(err))
	}
	return nil
}

// fetch returns the path of a file of the launcher's in this host's cache. If it is not
// there yet, fetch calls request, and then next until a chunk is empty.
func fetch(program Program, request func() error, next func() ([]byte, error)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	shipped := filepath.Join(cache, "rankwire", "shipped")
	dir := filepath.Join(shipped, filepath.Base(program.Digest))
	path := filepath.Join(dir, filepath.Base(program.Path))
	if _, err := os.Stat(path); err == nil {
		_ = os.Chtimes(dir, time.Now(), time.Now()) // at worst it is shipped again
		return path, nil
	}
	prune(shipped)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o700))
	if err != nil {
		return "", err
	}
	defer file.Cleanup() //nolint:errcheck // removes only what was not completed
	if err := request(); err != nil {
		return "", err
	}
	var failed error
	for {
		chunk, err := next()
		if err != nil {
			return "", err
		}
		if len(chunk) == 0 {
			break
		}
		if failed == nil { // read on after an error, so that the launcher gets to hear it
			_, failed = file.Write(chunk)
		}
	}
	if failed != nil {
		return "", failed
	}
	if digest, err := Digest(file.Name()); err != nil || digest != program.Digest {
		return "", errors.Join(fmt.Errorf("%s changed while it was being shipped", program.Path), err)
	}
	return path, file.CloseAtomicallyReplace()
}

func prune(shipped string) {
	entries, _ := os.ReadDir(shipped) // absent on first use
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepShipped {
			os.RemoveAll(filepath.Join(shipped, entry.Name()))
		}
	}
}
