//go:build !linux

package machine

import (
	"context"
	"errors"
	"net"
	"os"
)

func identity() (kernel, network, processes string) {
	kernel, _ = os.Hostname()
	return kernel, "", ""
}

// AwaitExit needs Linux, and here returns false.
func AwaitExit(context.Context, int) bool { return false }

// Peer needs Linux.
func Peer(*net.UnixConn) (pid, uid int, err error) { return 0, 0, errors.ErrUnsupported }

func affinity() []int { return allCPUs() }
