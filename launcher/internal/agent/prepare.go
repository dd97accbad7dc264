package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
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
	if err := os.Chdir(p.Dir); err == nil {
		ready.Dir = p.Dir
	} else if p.DirRequired {
		return nil, fmt.Errorf("working directory: %w", err)
	}
	var err error
	if len(p.Servers) > 0 {
		if ready.Server, err = reach(p.Servers, p.Secret); err != nil {
			return nil, err
		}
	}
	program := p.Program
	if own, err := exec.LookPath(program.Name); err == nil && !program.Built {
		if ready.Path = own; filepath.IsAbs(program.Name) && program.Path != "" && p.Platform == Platform {
			digest, _ := Digest(own) // one that cannot be read can still be run
			ready.Differs = digest != "" && digest != program.Digest
		}
		return ready, nil
	}
	switch {
	case program.Path == "":
		return nil, fmt.Errorf("%s is found neither there nor here", program.Name)
	case p.Platform != Platform:
		return nil, fmt.Errorf("%s is missing, and the launcher's copy is for %s, not %s; build and install it there", program.Name, p.Platform, Platform)
	}
	ready.Path, err = fetch(l, program)
	return ready, err
}

// fetch returns the path of the launcher's program in this host's cache.
func fetch(l *link, program Program) (string, error) {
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
	if err := l.send(&frame{Need: true}); err != nil {
		return "", err
	}
	var failed error
	for {
		f, err := l.receive()
		if err != nil {
			return "", err
		}
		if f.EOF {
			break
		}
		if failed == nil { // read on after an error, so that the launcher gets to hear it
			_, failed = file.Write(f.Chunk)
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

// reach returns the first of the launcher's URLs at which a server proves the
// secret. The address that ssh came from is tried first, and each next one a
// moment later, so a silent one costs little.
func reach(servers []string, secret string) (string, error) {
	client, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	if i := slices.IndexFunc(servers, func(server string) bool {
		u, err := url.Parse(server)
		return err == nil && u.Hostname() == client
	}); i > 0 {
		servers[0], servers[i] = servers[i], servers[0]
	}
	ctx, cancel := runclock.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	type try struct {
		server string
		err    error
	}
	tries := make(chan try, len(servers))
	causes := []error{errors.New("cannot reach the launcher; open a range with --ports, or choose its address with --listen")}
	for started := 0; len(causes) <= len(servers); {
		var next <-chan time.Time
		if started < len(servers) {
			go func(server string) {
				conn, err := rendezvous.Server{URL: server, Embedded: true}.Dial(ctx, secret)
				if err == nil {
					conn.Close()
				}
				tries <- try{server, err}
			}(servers[started])
			started, next = started+1, time.After(250*time.Millisecond)
		}
		select {
		case t := <-tries:
			if t.err == nil {
				return t.server, nil
			}
			causes = append(causes, t.err)
		case <-next:
		}
	}
	return "", errors.Join(causes...)
}
