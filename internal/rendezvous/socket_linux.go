package rendezvous

import (
	"net"

	"golang.org/x/sys/unix"
)

// acknowledges reports whether the host at the other end has acknowledged what was
// last sent to it. Its kernel does so even for a process that is stopped.
func acknowledges(socket *net.TCPConn) (answering bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only on a closed socket
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		answering = err == nil && info.Retransmits == 0 && info.Probes == 0
	})
	return answering
}
