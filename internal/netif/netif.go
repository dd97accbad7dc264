// Package netif chooses among a host's network addresses, and dials the addresses
// that other hosts advertise.
package netif

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Address is one address of an interface.
type Address struct {
	Interface string
	IP        netip.Addr // without a zone, which would mean nothing to another host
}

// Table is a host's addresses.
type Table []Address

// Local lists the addresses of this host's interfaces that are up. It returns
// those that it could read together with any error.
func Local() (Table, error) {
	interfaces, err := net.Interfaces()
	var table Table
	for _, in := range interfaces {
		if in.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, addrsErr := in.Addrs()
		err = errors.Join(err, addrsErr)
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				table = append(table, Address{in.Name, prefix.Addr()})
			}
		}
	}
	return table, err
}

func (t Table) String() string {
	var entries []string
	for _, a := range t {
		entries = append(entries, a.Interface+" "+a.IP.String())
	}
	return strings.Join(entries, ", ")
}

func (t Table) filter(keep func(Address) bool) (ips []netip.Addr) {
	for _, a := range t {
		if keep(a) {
			ips = append(ips, a.IP)
		}
	}
	return ips
}

// Advertised returns the addresses at which another host may reach this one, best
// first: routable ones, then link-local ones. A host with neither offers loopback.
// The host's name plays no part, as it often resolves to loopback or to nothing.
func (t Table) Advertised() []netip.Addr {
	ips := slices.Concat(
		t.filter(func(a Address) bool { return a.IP.IsGlobalUnicast() }),
		t.filter(func(a Address) bool { return a.IP.IsLinkLocalUnicast() && a.IP.Is4() }))
	if len(ips) == 0 { // every interface has one of these, so they are a last resort
		ips = t.filter(func(a Address) bool { return a.IP.IsLinkLocalUnicast() })
	}
	if len(ips) == 0 {
		ips = t.filter(func(a Address) bool { return a.IP.IsLoopback() })
	}
	return ips
}

// Choice is a user's choice of network, in order of preference.
type Choice []func(Address) bool

// Parse reads a list of interface names ("ib0"), patterns ("ib*"), subnets
// ("10.1.0.0/16") and addresses, with commas or spaces between them. Empty text
// gives an empty Choice.
func Parse(text string) (choice Choice, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		match, err := parseItem(item)
		if err != nil {
			return nil, fmt.Errorf("network %q: want an interface such as ib0 or ib*, or a subnet such as 10.1.0.0/16", item)
		}
		choice = append(choice, match)
	}
	return choice, nil
}

func parseItem(item string) (func(Address) bool, error) {
	if strings.Contains(item, "/") {
		subnet, err := netip.ParsePrefix(item)
		return func(a Address) bool { return subnet.Contains(a.IP) }, err
	}
	if ip, err := netip.ParseAddr(item); err == nil {
		return func(a Address) bool { return a.IP == ip.WithZone("") }, nil
	}
	_, err := path.Match(item, "")
	return func(a Address) bool {
		matches, _ := path.Match(item, a.Interface) // the pattern was checked
		return matches
	}, err
}

// Select returns the addresses to advertise on the chosen networks, best first.
func (c Choice) Select(table Table) (ips []netip.Addr) {
	for _, match := range c {
		chosen := slices.DeleteFunc(slices.Clone(table), func(a Address) bool { return !match(a) || slices.Contains(ips, a.IP) })
		ips = append(ips, chosen.Advertised()...)
	}
	return ips
}
