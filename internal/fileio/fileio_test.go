package fileio

import (
	"testing"

	"github.com/rankwire/rankwire/internal/layout"
)

func TestRanksGatherOnlyWhereThatIsCheaper(t *testing.T) {
	for name, test := range map[string]struct {
		method            Method
		run, stride, runs int
		read, write       bool
	}{
		"short runs between short holes":     {Map, 64, 128, 1 << 16, false, true},
		"longer runs between short holes":    {Map, 512, 1024, 1 << 16, false, false},
		"a few runs between long holes":      {Map, 64, 4096, 16, false, true},
		"many runs between long holes":       {Map, 64, 4096, 1 << 10, true, true},
		"a few runs with no cache in common": {SieveLocked, 64, 128, 16, true, true},
		"huge runs with no cache in common":  {SieveLocked, 1 << 18, 1 << 19, 2, false, false},
	} {
		where := layout.Repeat(layout.Run(0, test.run), 0, test.runs, test.stride)
		for write, want := range map[bool]bool{false: test.read, true: test.write} {
			transfer := Transfer{File: &File{Method: test.method}, Access: Access{Write: write, Where: where, Unit: 1, Data: layout.Region{Len: where.Size()}}}
			if transfer.gains() != want {
				t.Errorf("%s, write %t: gathering is %t", name, write, !want)
			}
		}
	}
}
