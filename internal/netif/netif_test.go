package netif

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func table(text string) (t Table) {
	for entry := range strings.FieldsSeq(text) {
		name, ip, _ := strings.Cut(entry, "=")
		t = append(t, Address{name, netip.MustParseAddr(ip)})
	}
	return t
}

var host = table("lo=127.0.0.1 eth0=10.0.0.5 eth0=fe80::5 ib0=fe80::6 ib0=10.1.0.5 ib1=10.2.0.5 tb0=fe80::7 tb1=169.254.1.1")

func TestAdvertised(t *testing.T) {
	for text, want := range map[string]string{
		"lo=127.0.0.1 a=169.254.1.1 a=fe80::1 b=fd00::5": "[fd00::5 169.254.1.1]",
		"lo=127.0.0.1 a=fe80::1":                         "[fe80::1]",
		"lo=127.0.0.1 lo=::1":                            "[127.0.0.1 ::1]",
	} {
		if got := fmt.Sprint(table(text).Advertised()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestChoice(t *testing.T) {
	for text, want := range map[string]string{
		"ib0":                  "[10.1.0.5]",
		"ib*":                  "[10.1.0.5 10.2.0.5]",
		" ib1 , eth0,\r\n":     "[10.2.0.5 10.0.0.5]",
		"10.1.7.7/16,10.0.0.5": "[10.1.0.5 10.0.0.5]",
		"mlx0,tb0":             "[fe80::7]",
		"FE80::/64":            "[fe80::5 fe80::6 fe80::7]",
		"lo":                   "[127.0.0.1]",
		"ib":                   "[]",
	} {
		choice, err := Parse(text)
		if got := fmt.Sprint(choice.Select(host)); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, bad := range []string{"10.1.0.0/33", "ib0,10.1/16", "ib["} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ib*,10.0.0.0/8 fe80::5%x [a-z]?")
	f.Fuzz(func(t *testing.T, text string) {
		choice, _ := Parse(text)
		ips := choice.Select(host)
		for i, ip := range ips {
			if slices.Index(ips, ip) != i || !slices.ContainsFunc(host, func(a Address) bool { return a.IP == ip }) {
				t.Errorf("%q selects %v", text, ips)
			}
		}
	})
}
