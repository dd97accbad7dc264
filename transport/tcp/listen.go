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
)

// maxAddresses bounds a card on a host with very many interfaces.
const maxAddresses = 16

// listen opens the rank's port, and returns the addresses to advertise.
func listen(ctx context.Context, cfg Config, rank int) (net.Listener, []string, error) {
	if cfg.Plaintext && cfg.ForceTLS {
		return nil, nil, errors.New("both Plaintext and ForceTLS are set")
	}
	via, _ := netip.AddrFromSlice(cfg.Via)
	via = via.Unmap()
	var host string // every interface, in both families
	var ips []netip.Addr
	if cfg.Loopback {
		if !via.IsLoopback() {
			via = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		host, ips = via.String(), []netip.Addr{via}
	} else {
		table, err := interfaceAddresses()
		if ips = candidates(via, table); len(ips) == 0 {
			return nil, nil, errors.Join(errors.New("this host has no usable address"), err)
		}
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

// interfaceAddresses lists the addresses of the interfaces that are up.
func interfaceAddresses() ([]netip.Addr, error) {
	interfaces, err := net.Interfaces()
	var table []netip.Addr
	for _, in := range interfaces {
		if in.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, addrsErr := in.Addrs()
		err = errors.Join(err, addrsErr)
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				table = append(table, prefix.Addr())
			}
		}
	}
	return table, err
}

// candidates orders the addresses that peers should try: first the one that
// reaches the rendezvous, then the rest. The host's name plays no part, as it
// often resolves to loopback or to nothing.
func candidates(via netip.Addr, table []netip.Addr) []netip.Addr {
	var ips []netip.Addr
	if via.IsGlobalUnicast() || via.IsLoopback() || via.Is4() && via.IsLinkLocalUnicast() {
		ips = append(ips, via)
	}
	for _, wanted := range []func(netip.Addr) bool{netip.Addr.IsGlobalUnicast, netip.Addr.IsLoopback} {
		for _, ip := range table {
			if wanted(ip) && !slices.Contains(ips, ip) {
				ips = append(ips, ip)
			}
		}
		if len(ips) > 0 {
			break
		}
	}
	return ips[:min(len(ips), maxAddresses)]
}
