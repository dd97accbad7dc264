package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/runclock"
)

// lingerTime is how long a closed link may go on delivering.
const lingerTime = 30 * time.Second

// socket is a non-blocking TCP socket that Go's network poller does not know.
// That poller would wake a thread for every packet.
type socket struct {
	fd     int
	remote net.Addr
}

// detach returns a socket for conn's connection. The caller closes conn.
func detach(conn net.Conn) (*socket, error) {
	sc, ok := conn.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("a %T is not a socket", conn)
	}
	raw, err := sc.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{remote: conn.RemoteAddr()}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	if withinHost(conn) {
		tuneWithinHost(s.fd)
	}
	return s, nil
}

// withinHost reports whether both ends of conn are on this host.
func withinHost(conn net.Conn) bool {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && local.IP.Equal(remote.IP)
}

// later reports whether a call did nothing, and may be tried again.
func later(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOBUFS)
}

func (s *socket) read(p, q []byte) (int, bool, error) {
	n, err := receiveInto(s.fd, p, q)
	switch {
	case err == nil && n == 0:
		return 0, false, io.EOF
	case err == nil:
		return n, n == len(p)+len(q), nil
	case later(err):
		return 0, false, nil
	case errors.Is(err, unix.EFAULT):
		memory.Provoke(p, true)
	}
	return 0, false, err
}

func (s *socket) write(p, q []byte) (int, bool, error) {
	if len(p)+len(q) == 0 {
		return 0, true, nil
	}
	n, err := sendFrom(s.fd, p, q)
	switch {
	case err == nil:
		return n, n == len(p)+len(q), nil
	case later(err):
		return 0, false, nil
	case errors.Is(err, unix.EFAULT):
		memory.Provoke(q, false)
	}
	return 0, false, err
}

// closeWrite fails only if the connection has already ended.
func (s *socket) closeWrite() { _ = unix.Shutdown(s.fd, unix.SHUT_WR) }

func (s *socket) close() { _ = unix.Close(s.fd) }

// closeGently closes s without losing what was written. A socket that closes
// with unread input, or gets some later, drops its unsent output. If there is
// such output, a goroutine discards input until the peer closes too.
func (s *socket) closeGently() {
	if n, err := unacknowledged(s.fd); err != nil || n == 0 {
		s.close()
		return
	}
	s.closeWrite()
	file := os.NewFile(uintptr(s.fd), "tcp")
	go func() {
		defer file.Close()
		defer runclock.AfterFunc(lingerTime, func() { file.Close() }).Stop()
		_, _ = io.Copy(io.Discard, file)
	}()
}
