package launcher

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/machine"
)

// The socket is abstract, so that not even a killed launcher leaves a file.
func statusPrefix() string { return fmt.Sprintf("@rankwire-status/%d/", os.Getuid()) }

func listenForStatus() *net.UnixListener {
	name := fmt.Sprintf("%s%d/%x", statusPrefix(), os.Getpid(), rand.Uint32())
	listener, _ := net.ListenUnix("unix", &net.UnixAddr{Name: name}) // a job runs as well without
	return listener
}

func statusAddresses(pid int) ([]string, error) {
	prefix := statusPrefix()
	if pid != 0 {
		prefix += fmt.Sprintf("%d/", pid)
	}
	sockets, err := os.ReadFile("/proc/net/unix")
	names := slices.DeleteFunc(strings.Fields(string(sockets)), func(field string) bool { return !strings.HasPrefix(field, prefix) })
	slices.Sort(names)
	return slices.Compact(names), err
}

func sameUser(conn *net.UnixConn) bool {
	_, uid, err := machine.Peer(conn)
	return err == nil && uid == os.Getuid()
}
