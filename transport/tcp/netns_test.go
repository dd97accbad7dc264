//go:build netns

package tcp

import (
	"net"
	"os/exec"
	"testing"

	"github.com/rankwire/rankwire/internal/netif"
)

// TestBeyondLoopback listens on every interface, so it runs only in an empty
// network namespace: go test -tags netns -exec 'unshare -rn'.
func TestBeyondLoopback(t *testing.T) {
	if table, _ := netif.Local(); len(table) > 0 {
		t.Fatalf("the network namespace is not empty: %v", table)
	}
	ip := func(args ...string) {
		if out, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			t.Fatalf("ip %v: %v: %s", args, err, out)
		}
	}
	ip("link", "set", "lo", "up")
	for _, hosts := range [][]string{{"fd00:9::1", "fd00:9::2"}, {"10.9.0.1", "10.9.0.2"}} { // IPv6 alone comes first
		ip("address", "add", hosts[0], "dev", "lo", "nodad")
		ip("address", "add", hosts[1], "dev", "lo", "nodad")
		for _, plaintext := range []bool{false, true} {
			all := openJob(t, 2, func(rank int, cfg *Config) {
				cfg.Loopback, cfg.Plaintext, cfg.Via = false, plaintext, net.ParseIP(hosts[rank])
				cfg.Dial = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: cfg.Via}}).DialContext
			})
			addresses := connectorOf(all[0]).addresses[1]
			if first, _, _ := net.SplitHostPort(addresses[0]); first != hosts[1] || len(addresses) < 2 {
				t.Fatalf("via %s, a rank advertises %v", hosts[1], addresses)
			}
			connectorOf(all[0]).addresses[1] = addresses[:1] // the others are the caller's own
			oneWay(t, all)
			if _, encrypted := all[1].(*Transport).open[0].pipe.(*secure); encrypted == plaintext {
				t.Errorf("between %v with Plaintext %v, encryption is %v", hosts, plaintext, encrypted)
			}
		}
	}
}
