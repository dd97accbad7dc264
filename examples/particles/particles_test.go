package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

const count, steps = 2000, 70

// serial is the checkpoint of a run with no ranks.
func serial() []byte {
	file, _ := binary.Append(magic[:], binary.NativeEndian, []int64{steps, count})
	density := make([]int32, cells*cells*cells)
	for id := range count {
		p := newParticle(id)
		for range steps {
			p.move()
		}
		density[(p.cell(0)*cells+p.cell(1))*cells+p.cell(2)]++
		file = binary.NativeEndian.AppendUint64(file, uint64(id))
		file, _ = binary.Append(file, binary.NativeEndian, [][3]float64{p.Position, p.Velocity})
	}
	file, _ = binary.Append(file, binary.NativeEndian, density)
	return file
}

func TestAStoppedRunGoesOnWithOtherRanks(t *testing.T) {
	for _, ranks := range [][2]int{{1, 7}, {8, 3}, {5, 2}} {
		path := filepath.Join(t.TempDir(), "state")
		for leg, n := range ranks {
			ranktest.Run(t, n, func(ctx context.Context, r *rankwire.Rank) error {
				s, err := run(ctx, r.World, path, count, steps, func() bool { return leg == 0 && r.World.Rank() == n-1 })
				if err == nil && (s.Step != []int{balanceEvery, steps}[leg] || len(s.particles)*n > count*13/10) {
					err = fmt.Errorf("at step %d, one of %d ranks has %d particles", s.Step, n, len(s.particles))
				}
				return err
			})
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, serial()) {
			t.Errorf("on %v ranks, the checkpoint is not the serial one (%v)", ranks, err)
		}
	}
}
