package datapath

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/ranktest"
)

// forbid makes a system call fail with EPERM in this process, as a container's
// seccomp profile would.
func forbid(t *testing.T, call uintptr) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(call), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal("install a seccomp filter:", errno)
	}
	if _, _, errno := unix.Syscall6(call, 0, 0, 0, 0, 0, 0); errno != unix.EPERM {
		t.Fatalf("the forbidden call gave %v", errno)
	}
}

// restrict forbids a call in the processes of some ranks, before they join. It
// returns a function that reads what this rank has since written to stderr.
func restrict(t *testing.T, call uintptr, ranks string) (stderr func() string) {
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		t.Skip("this kernel has no seccomp:", err)
	}
	rank := os.Getenv(jobenv.RankVar)
	if rank == "" {
		return nil
	}
	if strings.Contains(ranks, rank) {
		forbid(t, call)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil || unix.Dup3(int(log.Fd()), 2, 0) != nil {
		t.Fatal("cannot capture stderr:", err)
	}
	return func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
}

// pattern fills buf with bytes that depend on a seed, and that do not repeat at
// any power of two.
func pattern(buf []byte, seed int) []byte {
	const period = 4099
	for i := range min(len(buf), period) {
		buf[i] = byte((i + seed) * (i + 3*seed + 1) >> 3)
	}
	for n := period; n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
	return buf
}

// checkPattern needs no second buffer.
func checkPattern(buf []byte, seed int) error {
	want := pattern(make([]byte, min(len(buf), 16*4099)), seed)
	for at := 0; at < len(buf); at += len(want) {
		if n := min(len(want), len(buf)-at); !bytes.Equal(buf[at:at+n], want[:n]) {
			return fmt.Errorf("message %d of %d bytes is wrong after byte %d", seed, len(buf), at)
		}
	}
	return nil
}

// exchange passes 16 MiB each way between two ranks: in turn, at once, and reduced.
func exchange(ctx context.Context, c *collective.Comm) error {
	in, out, peer := make([]byte, 16<<20), make([]byte, 16<<20), 1-c.Rank()
	for root := range 2 {
		if err := collective.Bcast(ctx, c, pattern(in, c.Rank()), root); err != nil {
			return err
		} else if err := checkPattern(in, root); err != nil {
			return err
		}
	}
	if _, err := collective.Sendrecv(ctx, c, in, peer, 0, pattern(out, 2+c.Rank()), peer, 0); err != nil {
		return err
	}
	return errors.Join(checkPattern(in, 2+peer), collective.Allreduce(ctx, c, in, pattern(out, 7), collective.Or), checkPattern(in, 7))
}

func TestTheKernelRefusesDirectCopies(t *testing.T) {
	for name, test := range map[string]struct {
		call  uintptr
		ranks string
	}{
		"reads":            {unix.SYS_PROCESS_VM_READV, "01"},
		"one rank's reads": {unix.SYS_PROCESS_VM_READV, "1"},
		"writes":           {unix.SYS_PROCESS_VM_WRITEV, "01"},
	} {
		t.Run(name, func(t *testing.T) {
			stderr := restrict(t, test.call, test.ranks)
			ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
				err := exchange(ctx, r.World)
				if route := r.Route(1 - r.World.Rank()); route != "shm" || stderr() != "" {
					t.Errorf("the route is %s, and stderr has %q", route, stderr())
				}
				return err
			}, ranktest.Processes())
		})
	}
}

func TestWithoutMemfdRanksUseTCP(t *testing.T) {
	for _, ranks := range []string{"01", "0", "1"} {
		t.Run("ranks "+ranks, func(t *testing.T) {
			stderr := restrict(t, unix.SYS_MEMFD_CREATE, ranks)
			ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
				logs, err := collective.AllgatherValue(ctx, r.World, stderr())
				said := strings.Join(logs, "")
				if route := r.Route(1 - r.World.Rank()); route != "tcp" || strings.Count(said, "\n") != 1 || !strings.Contains(said, "memfd_create") {
					t.Errorf("the route is %s, and the ranks said %q", route, said)
				}
				return errors.Join(err, exchange(ctx, r.World))
			}, ranktest.Processes())
		})
	}
}
