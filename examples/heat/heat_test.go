package main

import (
	"context"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

const size, steps = 13, 9

// serial solves the same problem with no boxes and no halos.
func serial() (planes [size][]float64) {
	var now, next [size + 2][size + 2][size + 2]float64
	each := func(f func(x, y, z int)) {
		for i := range size * size * size {
			f(i/size/size+1, i/size%size+1, i%size+1)
		}
	}
	each(func(x, y, z int) { now[x][y][z] = initial(size, x-1, y-1, z-1) })
	for range steps {
		each(func(x, y, z int) {
			next[x][y][z] = (2*now[x][y][z] + now[x][y][z-1] + now[x][y][z+1] + now[x][y-1][z] + now[x][y+1][z] + now[x-1][y][z] + now[x+1][y][z]) / 8
		})
		now = next
	}
	each(func(x, y, z int) { planes[x-1] = append(planes[x-1], now[x][y][z]) })
	return planes
}

func TestSameBitsOnAnyRankCount(t *testing.T) {
	want := serial()
	for _, n := range []int{1, 2, 3, 8} {
		ranktest.Run(t, n, func(ctx context.Context, r *rankwire.Rank) error {
			b, err := simulate(ctx, r.World, size, steps)
			for x := 0; x < size && err == nil; x++ {
				var plane []float64
				if plane, err = b.gatherSlice(ctx, x); plane != nil && !slices.Equal(plane, want[x]) {
					return fmt.Errorf("plane %d on %d ranks differs from the serial one", x, n)
				}
			}
			return err
		})
	}
}

func TestPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	if err := draw(path, []float64{0, 1, 2, 3}, 2); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	if r, g, b, _ := picture.At(511, 0).RGBA(); r != 0xffff || g != 0 || b != 0 {
		t.Errorf("a third of the hottest is %x %x %x, want red", r, g, b)
	}
}
