//go:build linux && !portablepoll

package tcp

import (
	"cmp"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/transport/internal/stream"
)

// poller finds the sockets that have input, and rings the bell for a sleeper.
//
// The set "input" holds every socket. The set "alarm" is watched by Go's own
// poller, and holds "input" and any stalled sockets, each enabled for one event.
// While the rank is awake, nothing in it is enabled and packets wake no thread.
type poller struct {
	input, alarm int
	file         *os.File // owns alarm
	armed        bool
	stopped      chan struct{}
	events       [64]unix.EpollEvent
	peers        [64]int
}

func newPoller(bell *stream.Bell) (*poller, error) {
	input, inputErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	alarm, alarmErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	err := cmp.Or(inputErr, alarmErr, unix.SetNonblock(alarm, true), control(alarm, unix.EPOLL_CTL_ADD, input, 0, 0))
	if err != nil {
		_, _ = unix.Close(input), unix.Close(alarm)
		return nil, os.NewSyscallError("epoll", err)
	}
	p := &poller{input: input, alarm: alarm, file: os.NewFile(uintptr(alarm), "epoll"), stopped: make(chan struct{})}
	go p.watch(bell)
	return p, nil
}

// watch rings the bell for each event of the alarm, until that is closed.
func (p *poller) watch(bell *stream.Bell) {
	defer close(p.stopped)
	raw, _ := p.file.SyscallConn() // fails only for a nil file
	events := make([]unix.EpollEvent, 16)
	_ = raw.Read(func(uintptr) bool {
		for n := len(events); n == len(events); {
			n = collect(p.alarm, events)
			if n > 0 {
				bell.Ring()
			}
		}
		return false
	})
}

func control(set, op, fd int, events uint32, peer int) error {
	return unix.EpollCtl(set, op, fd, &unix.EpollEvent{Events: events, Fd: int32(peer)})
}

// collect returns how many events were pending. It does not wait.
func collect(set int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(set), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func (p *poller) add(fd, peer int) error {
	return os.NewSyscallError("epoll_ctl", control(p.input, unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN, peer))
}

// remove is needed even before a close: a child being forked shares the socket.
func (p *poller) remove(fd int) {
	_ = control(p.input, unix.EPOLL_CTL_DEL, fd, 0, 0)
}

// ready returns peers whose sockets have input. The next call reuses the slice.
func (p *poller) ready() []int {
	n := collect(p.input, p.events[:])
	for i := range n {
		p.peers[i] = int(p.events[i].Fd)
	}
	return p.peers[:n]
}

// arm asks for a ring when any socket has input.
func (p *poller) arm() error {
	p.armed = true
	return control(p.alarm, unix.EPOLL_CTL_MOD, p.input, unix.EPOLLIN|unix.EPOLLONESHOT, 0)
}

// armWrite asks for a ring when a socket has room.
func (p *poller) armWrite(fd int) error {
	const events = unix.EPOLLOUT | unix.EPOLLONESHOT
	err := control(p.alarm, unix.EPOLL_CTL_MOD, fd, events, 0)
	if errors.Is(err, unix.ENOENT) {
		return control(p.alarm, unix.EPOLL_CTL_ADD, fd, events, 0)
	}
	return err
}

func (p *poller) disarm() {
	if p.armed {
		p.armed = false
		_ = control(p.alarm, unix.EPOLL_CTL_MOD, p.input, 0, 0) // at worst, one needless event
	}
}

func (p *poller) close() error {
	err := p.file.Close()
	<-p.stopped
	return errors.Join(err, unix.Close(p.input))
}
