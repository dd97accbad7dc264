package shm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const filePrefix = "rankwire-"

// createFile makes a sparse memfd, and names the kernel and the namespace in
// which this process's id means something.
func createFile(nonce string, size int64) (file *os.File, kernel string, err error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, "", err
	}
	pids, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return nil, "", err
	}
	kernel = string(boot) + pids
	fd, err := unix.MemfdCreate(filePrefix+nonce, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, kernel, os.NewSyscallError("memfd_create", err)
	}
	file = os.NewFile(uintptr(fd), "shared memory")
	if err := file.Truncate(size); err != nil {
		return nil, kernel, errors.Join(err, file.Close())
	}
	return file, kernel, nil
}

// openFile opens a peer's memfd, whose name carries the peer's nonce.
func openFile(c card) (*os.File, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", c.PID, c.FD)
	name, err := os.Readlink(path)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(name, "/memfd:"+filePrefix+c.Nonce) {
		return nil, fmt.Errorf("%s belongs to another process", path)
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func fallocate(file *os.File, mode uint32, at, n int) error {
	for {
		if err := unix.Fallocate(int(file.Fd()), mode, int64(at), int64(n)); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// reserve backs a range with memory. An interrupted call undoes its work, so a
// large range goes in steps that signals cannot starve.
func reserve(file *os.File, at, n int) error {
	const step = 4 << 20
	for done := 0; done < n; done += step {
		if err := fallocate(file, 0, at+done, min(step, n-done)); err != nil {
			if done > 0 {
				err = errors.Join(err, discard(file, at, done))
			}
			return err
		}
	}
	return nil
}

func discard(file *os.File, at, n int) error {
	return fallocate(file, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, at, n)
}

func physicalBytes() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad address
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
}

const futexWaitBitset, futexWakeBitset = 9, 10

// futexWait sleeps while a word holds a sleeper's bit.
func futexWait(word *atomic.Uint32, sleeper uint32) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitBitset, uintptr(sleeper), 0, 0, uintptr(sleeper))
}

// futexWaitBriefly is futexWait with a limit. It does not tell Go's scheduler, which would
// wake other threads to take over this one's work.
func futexWaitBriefly(word *atomic.Uint32, sleeper uint32, limit time.Duration) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for bad arguments
	deadline := unix.NsecToTimespec(now.Nano() + limit.Nanoseconds())
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitBitset, uintptr(sleeper), uintptr(unsafe.Pointer(&deadline)), 0, uintptr(sleeper))
}

func futexWake(word *atomic.Uint32, sleeper uint32) {
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakeBitset, 1, 0, 0, uintptr(sleeper))
}

// admitSiblings lets the launcher's other children copy from this process where
// the Yama module would forbid it. Without Yama the call fails, and is not needed.
func admitSiblings() { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) }

// crossCopy copies buf from or to another process. Buffers are at most a few
// MiB, so the call is short enough to skip the scheduler.
func crossCopy(pid int, remote *iovec, buf []byte, write bool) bool {
	call := uintptr(unix.SYS_PROCESS_VM_READV)
	if write {
		call = unix.SYS_PROCESS_VM_WRITEV
	}
	local := unix.Iovec{Base: unsafe.SliceData(buf), Len: uint64(len(buf))}
	n, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(remote)), 1, 0)
	runtime.KeepAlive(buf)
	return errno == 0 && int(n) == len(buf)
}

// exited reports whether a process is gone or only awaits its parent.
func exited(pid int) bool { return threadsAre(pid, "ZX") }

// stopped reports whether no thread of a process can be inside a copy: a signal, a
// debugger or a frozen cgroup holds it, or it sleeps.
func stopped(pid int) bool { return threadsAre(pid, "TtSZX") }

// threadsAre reports whether each thread that a process still has is in one of
// some states.
func threadsAre(pid int, states string) bool {
	dir := fmt.Sprintf("/proc/%d/task/", pid)
	tasks, err := os.ReadDir(dir)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	for _, task := range tasks {
		stat, err := os.ReadFile(dir + task.Name() + "/stat")
		state := bytes.LastIndexByte(stat, ')') + 2
		if !errors.Is(err, os.ErrNotExist) && (state >= len(stat) || strings.IndexByte(states, stat[state]) < 0) {
			return false
		}
	}
	return true
}
