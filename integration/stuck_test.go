//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestADeafRankDoesNotOutliveItsLauncher(t *testing.T) {
	wrapper := writeFile(t, filepath.Join(t.TempDir(), "wrapper"), "#!/bin/sh\n\"$@\"\nexit $?\n")
	for name, flags := range map[string]string{"local": "-n 2", "wrapped": "-n 2 " + wrapper, "remote": remote(t) + "-H a,b " + wrapper} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := run(t, flags, "deaf")
			pids := p.ready(2)
			kill(t, p.Process.Pid, syscall.SIGKILL)
			allGone(t, pids[0], pids[1])
		})
	}
}

func TestAHostThatHangsIsNamed(t *testing.T) {
	t.Parallel()
	flags, _ := fakeSSH(t, `[ $host = b ] && exec cat 3>&1 >/dev/null`)
	p := run(t, flags+"--agent "+rankwire+" --stall-warning 0.1 -H a,b", "sum")
	p.await(&p.stderr, 1, "host b is not ready after 100ms")
	kill(t, p.Process.Pid, syscall.SIGTERM)
	p.exits(143)
}

func TestAStalledReaderDoesNotMakeTheLauncherUnstoppable(t *testing.T) {
	// A restart leaves a notice to write, and any failure the summary.
	for restarts := range 2 {
		t.Run(fmt.Sprint(restarts), func(t *testing.T) {
			t.Parallel()
			reader, full, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			defer full.Close()
			must(full.Write(make([]byte, must(unix.FcntlInt(full.Fd(), unix.F_GETPIPE_SZ, 0)))))
			p := command(t, rankwire, "run", "-n", "1", "--max-restarts", fmt.Sprint(restarts), "sh", "-c", "echo ready $RANKWIRE_RESTARTS $$; exit 3")
			p.Stderr = full
			allGone(t, p.start().ready(restarts + 1)[restarts])
			if !eventually(func() bool { // the first may still be the job's
				_ = p.Process.Signal(syscall.SIGTERM)
				return procFile(p.Process.Pid, "cmdline") == ""
			}) {
				p.fatalf("it ignores SIGTERM")
			}
		})
	}
}
