package rules

import (
	"testing"

	"github.com/rankwire/rankwire/device"
)

func TestParameters(t *testing.T) {
	for ptx, want := range map[string]int{
		".visible .entry k(\r\n\t.param .u64 a,\r\n\t.param .f32 b\r\n)\r\n{ .param .b32 call; }": 2,
		".entry k (.param .u64 a /* (.param) */) {}":                                              1,
		".entry k2(.param .u64 a) {}\n.entry k() {}":                                              0,
		".entry k\n{ .param .b32 call; }":                                                         0,
		"// .entry k(.param .u64 a)\n.entry kk() {}":                                              -1,
		"": -1,
	} {
		if got := Parameters(&device.Kernel{Name: "k", PTX: ptx}); got != want {
			t.Errorf("%q: got %d, want %d", ptx, got, want)
		}
	}
}

func FuzzParameters(f *testing.F) {
	f.Add(".entry k(.param .u64 a) {}", "k")
	f.Add(".entry (", "\xff(")
	f.Fuzz(func(t *testing.T, ptx, name string) {
		if n := Parameters(&device.Kernel{Name: name, PTX: ptx}); n < -1 || n > len(ptx)/len(".param") {
			t.Errorf("%d parameters", n)
		}
	})
}
