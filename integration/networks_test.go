//go:build linux && cluster

package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// received returns how many bytes an interface of a host has received.
func (l *lab) received(host int, name string) int {
	p := start(l.t, l.on(host, "cat", "/sys/class/net/"+name+"/statistics/rx_bytes")...).exits(0)
	return must(strconv.Atoi(strings.TrimSpace(p.stdout.String())))
}

// pair runs ranks 0 and 1 on hosts 1 and 2, as a scheduler would.
func (l *lab) pair(env []string, script string) (ranks []*process) {
	for rank := range 2 {
		own := strings.Fields(fmt.Sprintf("RANKWIRE_RANK=%d RANKWIRE_SIZE=2 RANKWIRE_HOST=h%[1]d", rank))
		ranks = append(ranks, start(l.t, l.on(rank+1, slices.Concat(env, own, []string{scenario}, strings.Fields(script))...)...))
	}
	return ranks
}

func TestClusterNetworkChoosesWhereDataGoes(t *testing.T) {
	l := newLab(t, 2)
	for name, addresses := range map[string][2]string{
		"ib0": {"10.88.0.1/24", "10.88.0.2/24"},
		"tb0": {"169.254.7.1/16", "169.254.7.2/16"},
		"tb1": {"fe80::7:1/64 nodad", "fe80::7:2/64 nodad"},
	} {
		l.sh(1, fmt.Sprintf("ip link add %s type veth peer %[1]s netns %s", name, l.namespace(2)))
		for i, address := range addresses {
			l.sh(i+1, fmt.Sprintf("ip link set %s addrgenmode none; ip addr add %s dev %[1]s; ip link set %[1]s up", name, address))
		}
	}
	meeting := l.serve()
	job := func(network string) []*process {
		return l.pair(append(slices.Clip(meeting), "RANKWIRE_JOB=j"+network, "RANKWIRE_NETWORK="+network), "sum -steps 3 -length 200000")
	}
	for network, carrier := range map[string]string{"": "eth0", "ib*": "ib0", "mlx0,10.88.0.0/16": "ib0", "tb0": "tb0", "tb1": "tb1"} {
		before := l.received(2, carrier)
		for _, p := range job(network) {
			p.exits(0, "^$")
		}
		if got := l.received(2, carrier) - before; got < 3*8*200000 {
			t.Errorf("network %q: %s carried only %d bytes", network, carrier, got)
		}
	}
	for _, p := range job("mlx0") {
		p.exits(1, `no address on network "mlx0"; it has .*ib0 10\.88\.0\.`)
	}
}

func TestClusterWithOnlyLinkLocalAddresses(t *testing.T) {
	for _, network := range []string{"169.254.0.%d/16", "fe80::%d/64 nodad"} {
		t.Run(network[:4], func(t *testing.T) {
			l := newLab(t, 2)
			path := l.sshd(2)
			l.sh(head, "ip link delete decoy")
			for host, device := range map[int]string{head: "hub", 1: "eth0", 2: "eth0"} {
				l.sh(host, fmt.Sprintf("ip addr flush dev %s; ip addr add %s dev %[1]s", device, fmt.Sprintf(network, host)))
			}
			hosts := "169.254.0.1,169.254.0.2"
			if network[0] == 'f' {
				hosts = "[fe80::1%hub],[fe80::2%hub]"
			}
			start(t, l.on(head, path, rankwire, "run", "--agent", rankwire, "-H", hosts, scenario, "sum", "-steps", "3")...).exits(0)
		})
	}
}
