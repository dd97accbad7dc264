package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they skip the scheduler's bookkeeping. The socket
// calls are cheaper than read and write, which pass through the file layer.

func receiveInto(fd int, p, q []byte) (int, error) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, p, q, 0)
}

func sendFrom(fd int, p, q []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, p, q, unix.MSG_NOSIGNAL)
}

func transfer(single, vector uintptr, fd int, p, q []byte, flags uintptr) (int, error) {
	if len(p) == 0 {
		p, q = q, nil
	}
	var n uintptr
	var errno unix.Errno
	if len(q) == 0 {
		n, _, errno = unix.RawSyscall6(single, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	} else {
		parts := [2]unix.Iovec{{Base: &p[0]}, {Base: &q[0]}}
		parts[0].SetLen(len(p))
		parts[1].SetLen(len(q))
		message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
		n, _, errno = unix.RawSyscall(vector, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func unacknowledged(fd int) (int, error) {
	n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(n), err
}

// tuneWithinHost turns pacing off where there is no network to congest. Reno is
// built into every kernel, and a refusal costs only speed.
func tuneWithinHost(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
}
