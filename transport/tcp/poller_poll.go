//go:build !linux || portablepoll

package tcp

import (
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/transport/internal/stream"
)

// poller finds the sockets that have input, and rings the bell for a sleeper.
// This one needs only poll(2). The build tag portablepoll selects it on Linux,
// so that it can be tested there.
type poller struct {
	sockets []unix.PollFd
	peers   []int // of each socket
	found   []int
	armed   bool

	mu      sync.Mutex
	watched []unix.PollFd // what the watcher waits for
	nudged  bool          // the pipe holds a byte
	r, w    *os.File      // a byte makes the watcher read the list again
	stopped chan struct{}
}

func newPoller(bell *stream.Bell) (*poller, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &poller{r: r, w: w, stopped: make(chan struct{})}
	go p.watch(bell)
	return p, nil
}

// watch rings the bell when a watched socket is ready, until the pipe closes.
func (p *poller) watch(bell *stream.Bell) {
	defer close(p.stopped)
	fds := []unix.PollFd{{Fd: int32(p.r.Fd()), Events: unix.POLLIN}}
	for {
		n, err := unix.Poll(fds, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 || fds[0].Revents == 0 {
			fds = fds[:1]
			bell.Ring()
			continue
		}
		if _, err := p.r.Read(make([]byte, 1)); err != nil {
			return
		}
		p.mu.Lock()
		fds, p.nudged = append(fds[:1], p.watched...), false
		p.mu.Unlock()
	}
}

// extend keeps the watched list or empties it, and then adds to it.
func (p *poller) extend(keep bool, more ...unix.PollFd) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !keep {
		p.watched = p.watched[:0]
	}
	for _, fd := range more {
		if !keep || !slices.Contains(p.watched, fd) {
			p.watched = append(p.watched, fd)
		}
	}
	if p.nudged {
		return nil
	}
	_, err := p.w.Write([]byte{0})
	p.nudged = err == nil
	return err
}

func (p *poller) add(fd, peer int) error {
	socket := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	p.sockets, p.peers = append(p.sockets, socket), append(p.peers, peer)
	if p.armed {
		return p.extend(true, socket)
	}
	return nil
}

func (p *poller) remove(fd int) {
	i := slices.IndexFunc(p.sockets, func(s unix.PollFd) bool { return int(s.Fd) == fd })
	p.sockets, p.peers = slices.Delete(p.sockets, i, i+1), slices.Delete(p.peers, i, i+1)
}

// ready returns peers whose sockets have input. The next call reuses the slice.
func (p *poller) ready() []int {
	p.found = p.found[:0]
	if n, _ := unix.Poll(p.sockets, 0); n > 0 {
		for i, s := range p.sockets {
			if s.Revents != 0 {
				p.found = append(p.found, p.peers[i])
			}
		}
	}
	return p.found
}

// arm asks for a ring when any socket has input.
func (p *poller) arm() error {
	p.armed = true
	return p.extend(false, p.sockets...)
}

// armWrite asks for a ring when a socket has room.
func (p *poller) armWrite(fd int) error {
	return p.extend(true, unix.PollFd{Fd: int32(fd), Events: unix.POLLOUT})
}

// disarm leaves the watcher to stop at its next event.
func (p *poller) disarm() { p.armed = false }

func (p *poller) close() error {
	err := p.w.Close()
	<-p.stopped
	return errors.Join(err, p.r.Close())
}
