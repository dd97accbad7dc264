package netif

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// Dial connects to an address over TCP. An IPv6 link-local address is valid on one
// link only, and its owner cannot know what this host calls that link, so one that
// has no zone is tried on every interface at once.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var dialer net.Dialer
	target, err := netip.ParseAddrPort(address)
	if err != nil || !needsZone(target.Addr()) {
		return dialer.DialContext(ctx, network, address)
	}
	zones := linkLocalZones()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	for _, zone := range zones {
		go func() {
			conn, err := dialer.DialContext(ctx, network, netip.AddrPortFrom(target.Addr().WithZone(zone), target.Port()).String())
			attempts <- attempt{conn, err}
		}()
	}
	best := attempt{err: fmt.Errorf("dial %s: this host has no IPv6 link-local address", address)}
	for i := range zones {
		a := <-attempts
		switch {
		case a.conn != nil && best.conn != nil:
			a.conn.Close()
		case a.conn != nil:
			best = a
			cancel()
		case i == 0: // the quickest error is a refusal, which tells most
			best = a
		}
	}
	return best.conn, best.err
}

func needsZone(ip netip.Addr) bool { return ip.Is6() && ip.IsLinkLocalUnicast() && ip.Zone() == "" }

func linkLocalZones() (zones []string) {
	table, _ := Local() // those that can be read will do
	for _, a := range table {
		if needsZone(a.IP) && !slices.Contains(zones, a.Interface) {
			zones = append(zones, a.Interface)
		}
	}
	return zones
}
