package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/rankwire/rankwire/internal/netif"
)

// maxAddresses bounds a card on a host with very many interfaces.
const maxAddresses = 16

// listen opens the rank's port, and returns the addresses to advertise.
func listen(ctx context.Context, cfg Config, rank int) (net.Listener, []string, error) {
	if cfg.Plaintext && cfg.ForceTLS {
		return nil, nil, errors.New("both Plaintext and ForceTLS are set")
	}
	ips, err := advertise(cfg)
	if err != nil {
		return nil, nil, err
	}
	var host string // every interface, in both families
	if only := ips[0]; cfg.Loopback || cfg.Network != "" && len(ips) == 1 && !only.IsLinkLocalUnicast() {
		host = only.String()
	}
	listener, err := listenInRange(ctx, host, cfg.PortMin, cfg.PortMax, rank)
	if err != nil {
		return nil, nil, err
	}
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = netip.AddrPortFrom(ip, uint16(listener.Addr().(*net.TCPAddr).Port)).String()
	}
	return listener, addresses, nil
}

// listenInRange takes a free port. Each rank starts at a different one, so that
// the ranks of a host seldom collide.
func listenInRange(ctx context.Context, host string, first, last, rank int) (net.Listener, error) {
	if (first != 0 || last != 0) && (first < 1 || last < first || last > 65535) {
		return nil, fmt.Errorf("%d-%d is not a range of ports", first, last)
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	count := last - first + 1
	for i := range count {
		listener, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(first+(rank+i)%count)))
		if first == 0 || !errors.Is(err, syscall.EADDRINUSE) {
			return listener, err
		}
	}
	return nil, fmt.Errorf("every port in %d-%d is in use; each rank on a host needs its own", first, last)
}

// advertise returns the addresses that peers should try, in order.
func advertise(cfg Config) ([]netip.Addr, error) {
	choice, err := netif.Parse(cfg.Network)
	if err != nil {
		return nil, err
	}
	via, _ := netip.AddrFromSlice(cfg.Via)
	via = via.Unmap()
	if cfg.Loopback {
		if !via.IsLoopback() {
			via = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		return []netip.Addr{via}, nil
	}
	table, err := netif.Local()
	ips := candidates(via, table)
	problem := errors.New("this host has no usable address")
	if len(choice) > 0 {
		ips = choice.Select(table)
		problem = fmt.Errorf("this host has no address on network %q; it has %v", cfg.Network, table)
	}
	if len(ips) == 0 {
		return nil, errors.Join(problem, err)
	}
	return ips[:min(len(ips), maxAddresses)], nil
}

// candidates puts the address that reaches the rendezvous before the host's others.
func candidates(via netip.Addr, table netif.Table) []netip.Addr {
	ips := table.Advertised()
	if !via.IsValid() || via.IsUnspecified() {
		return ips
	}
	return append([]netip.Addr{via}, slices.DeleteFunc(ips, func(ip netip.Addr) bool { return ip == via || ip.IsLoopback() })...)
}
