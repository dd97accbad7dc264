package agent

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/netif"
	"github.com/rankwire/rankwire/launcher/internal/binding"
)

// Survey is what the launcher asks of a host before it places the ranks.
type Survey struct {
	Envs     [][]string `msgpack:"envs"`     // what each program adds to the environment
	Topology bool       `msgpack:"topology"` // find out about cores and NUMA nodes
	Servers  []string   `msgpack:"servers"`  // URLs by which the launcher may be reached
	Secret   string     `msgpack:"secret"`
	PortMin  int        `msgpack:"portMin"` // zero for any port
	PortMax  int        `msgpack:"portMax"`
	Network  string     `msgpack:"network"` // the job's choice of network for data
}

// Inventory is a host's answer.
type Inventory struct {
	Host      binding.Host    `msgpack:"host"`
	GPUs      [][]binding.GPU `msgpack:"gpus"`      // that each program sees
	Server    string          `msgpack:"server"`    // the launcher's URL that works from here
	Address   string          `msgpack:"address"`   // by which other hosts should reach this one
	Interface string          `msgpack:"interface"` // that has the address, if Survey.Network chose it
	FreePort  int             `msgpack:"freePort"`
}

// Take answers a survey for this host.
func Take(s Survey) (inv Inventory, err error) {
	root := ""
	if s.Topology {
		root = "/"
	}
	here := machine.Probe()
	inv.Host = binding.Host{CPUs: binding.ReadCPUs(root, here.CPUs), Quota: here.Quota}
	for _, env := range s.Envs {
		inv.GPUs = append(inv.GPUs, binding.ReadGPUs(root, machine.GPUs(env...)))
	}
	if len(s.Servers) > 0 {
		if inv.Server, err = reach(s.Servers, s.Secret); err != nil {
			return inv, err
		}
	}
	inv.Address, inv.Interface = addressOn(s.Network)
	inv.Address = cmp.Or(inv.Address, ownAddress(inv.Server))
	inv.FreePort = freePort(s.PortMin, s.PortMax)
	return inv, nil
}

// addressOn returns this host's best address on the chosen network, if it has one.
func addressOn(network string) (address, device string) {
	if network == "" {
		return "", ""
	}
	choice, _ := netif.Parse(network) // the launcher has checked it
	table, _ := netif.Local()         // the ranks report a host that lacks the network
	for _, ip := range choice.Select(table) {
		if i := slices.IndexFunc(table, func(a netif.Address) bool { return a.IP == ip }); ip.Is4() || !ip.IsLinkLocalUnicast() {
			return ip.String(), table[i].Interface
		}
	}
	return "", ""
}

// ownAddress returns the address from which this host reaches the launcher, or at
// which ssh reached it. Its name is the last resort, as it often resolves to loopback.
func ownAddress(server string) string {
	if u, err := url.Parse(server); err == nil && server != "" {
		if conn, err := net.Dial("udp", u.Host); err == nil { // looks up the route, and sends nothing
			defer conn.Close()
			if ip := conn.LocalAddr().(*net.UDPAddr); ip.Zone == "" {
				return ip.IP.String()
			}
		}
	}
	if ssh := strings.Fields(os.Getenv("SSH_CONNECTION")); len(ssh) == 4 && net.ParseIP(ssh[2]) != nil {
		return ssh[2]
	}
	name, _ := os.Hostname() // only programs that read MASTER_ADDR need it
	return name
}

// freePort returns a port that nothing listens on. In a range it starts from the
// top, since the job's own listeners start from the bottom.
func freePort(low, high int) int {
	for port := high; port >= low; port-- {
		if bound, err := tryPort(port); err == nil {
			return bound
		}
	}
	return high // a program that needs it will say that it is in use
}

// tryPort binds a port on all IPv4 addresses, or any port for zero. It does not
// listen, since a job on one host must accept nothing from outside.
func tryPort(port int) (int, error) {
	syscall.ForkLock.RLock() // a child that inherited the socket would keep the port
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Port: port}); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return bound.(*syscall.SockaddrInet4).Port, nil
}
