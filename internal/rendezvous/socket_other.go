//go:build !linux

package rendezvous

import "net"

// acknowledges cannot tell on this system, where TCP's own timeout closes the
// connection to a host that is gone.
func acknowledges(*net.TCPConn) bool { return true }
