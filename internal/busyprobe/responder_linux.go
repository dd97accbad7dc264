//go:build (amd64 || arm64) && !race

package busyprobe

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A goroutine that has not run this long after it was woken is being kept waiting.
	minDelay = 20 * time.Millisecond

	// A process that gets less than one part in this many of a core is not
	// computing: the Go runtime alone uses about a tenth as much.
	idleShare = 100
)

// Responder answers queries for this process.
type Responder struct {
	Target Target

	socket *os.File
	// To see whether goroutines get their turn, the thread writes a byte to this pipe,
	// which a goroutine empties. Closing the reading end stops the thread. A write just
	// after that raises SIGPIPE, which Go ignores.
	drain, wake *os.File
}

// Start listens at a local address, on a UDP port from low to high, or on any port
// if both are zero.
func Start(local netip.Addr, low, high int) (*Responder, error) {
	var conn *net.UDPConn
	err := error(unix.EADDRINUSE)
	for port := low; port <= high && errors.Is(err, unix.EADDRINUSE); port++ {
		conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(local, uint16(port))))
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	port := conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	r := &Responder{Target: Target{Address: netip.AddrPortFrom(local.WithZone(""), port).String(), Token: make([]byte, tokenSize)}}
	rand.Read(r.Target.Token)
	if r.socket, err = conn.File(); err != nil {
		return nil, err
	}
	if r.drain, r.wake, err = os.Pipe(); err != nil {
		r.socket.Close()
		return nil, err
	}
	t := &thread{token: [tokenSize]byte(r.Target.Token)}
	t.poll = [2]unix.PollFd{{Fd: int32(r.socket.Fd()), Events: unix.POLLIN}, {Fd: int32(r.wake.Fd())}}
	started := make(chan struct{})
	go func() {
		defer r.socket.Close()
		defer r.wake.Close()
		close(started)
		t.run()
	}()
	go io.Copy(io.Discard, r.drain) //nolint:errcheck // ends at Close
	<-started
	return r, nil
}

// Close stops the responder. A nil one is allowed.
func (r *Responder) Close() {
	if r != nil {
		r.drain.Close()
	}
}

// The syscall package brackets each blocking call with these two. Between them a
// goroutine has a thread to itself and needs nothing from the scheduler, and in
// return must not allocate, grow its stack or write pointers. The runtime promises
// to keep both: see go.dev/issue/67401.
//
//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// thread holds all the memory of the responding thread, whose methods run outside
// the scheduler.
type thread struct {
	poll     [2]unix.PollFd // the socket, and the writing end of the pipe
	token    [tokenSize]byte
	query    [tokenSize]byte
	from     unix.RawSockaddrAny
	fromSize uint32
	unread   int32 // bytes in the pipe
	clock    unix.Timespec

	wall, cpu time.Duration // when busy was last decided
	busy      bool
}

//go:nosplit
//go:nocheckptr
func (t *thread) run() {
	entersyscall()
	for t.poll[1].Revents == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&t.poll)), 2, 0, 0, 0, 0)
		if t.receive() && t.isBusy() {
			_, _, _ = syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(t.poll[0].Fd), uintptr(unsafe.Pointer(&t.token)), tokenSize,
				unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&t.from)), uintptr(t.fromSize))
		}
	}
	exitsyscall()
}

// receive reports whether a query with the right token has come.
//
//go:nosplit
//go:nocheckptr
func (t *thread) receive() bool {
	t.fromSize = unix.SizeofSockaddrAny
	n, _, _ := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(t.poll[0].Fd), uintptr(unsafe.Pointer(&t.query)), tokenSize,
		unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&t.from)), uintptr(unsafe.Pointer(&t.fromSize)))
	var differs byte
	for i := range tokenSize {
		differs |= t.query[i] ^ t.token[i]
	}
	return n == tokenSize && differs == 0
}

// isBusy reports whether the process has been computing since an earlier query, and
// the goroutine which that query woke has still not run.
//
//go:nosplit
//go:nocheckptr
func (t *thread) isBusy() bool {
	pipe := uintptr(t.poll[1].Fd)
	wall, cpu := t.read(unix.CLOCK_MONOTONIC), t.read(unix.CLOCK_PROCESS_CPUTIME_ID)
	if wall-t.wall < minDelay { // several ranks are asking at once
		return t.busy
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_IOCTL, pipe, unix.TIOCINQ, uintptr(unsafe.Pointer(&t.unread)), 0, 0, 0)
	t.busy = t.unread > 0 && (cpu-t.cpu)*idleShare > wall-t.wall
	t.wall, t.cpu = wall, cpu
	if t.unread == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, pipe, uintptr(unsafe.Pointer(&t.query)), 1, 0, 0, 0)
	}
	return t.busy
}

//go:nosplit
//go:nocheckptr
func (t *thread) read(clock uintptr) time.Duration {
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&t.clock)), 0, 0, 0, 0)
	return time.Duration(t.clock.Sec)*time.Second + time.Duration(t.clock.Nsec)
}
