//go:build !linux

package launcher

import (
	"errors"
	"net"
)

func listenForStatus() *net.UnixListener { return nil }

func statusAddresses(int) ([]string, error) {
	return nil, errors.New("finding running launchers needs Linux")
}

func sameUser(*net.UnixConn) bool { return false }
