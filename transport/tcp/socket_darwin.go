package tcp

import "golang.org/x/sys/unix"

func receiveInto(fd int, p, q []byte) (int, error) {
	if len(p) == 0 {
		return unix.Read(fd, q)
	}
	return unix.Readv(fd, [][]byte{p, q})
}

func sendFrom(fd int, p, q []byte) (int, error) {
	if len(q) == 0 {
		return unix.Write(fd, p)
	}
	return unix.Writev(fd, [][]byte{p, q})
}

func unacknowledged(fd int) (int, error) {
	return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
}

func tuneWithinHost(int) {}
