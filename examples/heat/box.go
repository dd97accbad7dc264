package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/rankwire/rankwire/collective"
)

// region is the cells from lo up to hi, counted from a box's first.
type region struct{ lo, hi [3]int }

// layer is the one-cell-thick part of r at a position in a dimension.
func (r region) layer(dim, at int) region {
	r.lo[dim], r.hi[dim] = at, at+1
	return r
}

// box is one rank's part of the cube, inside a halo one cell thick. The halo stays
// zero at the walls.
type box struct {
	grid           *collective.Grid
	size           int    // of the cube
	origin, extent [3]int // within it
	now, next      []float64
	faces, halos   collective.Layout // six of each
}

const maxSize = 2048

func newBox(ctx context.Context, c *collective.Comm, size int) (*box, error) {
	grid, err := collective.NewGrid(ctx, c, []int{0, 0, 0}, nil)
	if err != nil {
		return nil, err
	}
	dims := grid.Dims()
	if size < dims[0] || size > maxSize {
		return nil, fmt.Errorf("-size %d: want %d to %d for a %v grid of ranks", size, dims[0], maxSize, dims)
	}
	b := &box{grid: grid, size: size}
	b.origin, b.extent = b.place(grid.Rank())
	b.now = make([]float64, (b.extent[0]+2)*(b.extent[1]+2)*(b.extent[2]+2))
	b.next = make([]float64, len(b.now))
	var faces, halos []collective.Layout
	for face := range 6 {
		faces, halos = append(faces, b.layout(b.face(face, 0))), append(halos, b.layout(b.face(face, 1)))
	}
	b.faces, b.halos = collective.Parts(faces...), collective.Parts(halos...)
	for x := range b.extent[0] {
		for y := range b.extent[1] {
			for z := range b.extent[2] {
				b.now[b.index(x, y, z)] = initial(size, b.origin[0]+x, b.origin[1]+y, b.origin[2]+z)
			}
		}
	}
	return b, nil
}

// initial is a hot ball and a warm bar.
func initial(size, x, y, z int) float64 {
	dx, dy, dz := x-size/2, y-size/3, z-size/3
	switch {
	case 36*(dx*dx+dy*dy+dz*dz) <= size*size:
		return 100
	case y > size*2/3 && y < size*5/6 && z > size/6 && z < size*5/6:
		return 60
	}
	return 0
}

// place returns where a rank's box lies.
func (b *box) place(rank int) (origin, extent [3]int) {
	coords := b.grid.Coords(rank)
	for d, n := range b.grid.Dims() {
		origin[d] = b.size * coords[d] / n
		extent[d] = b.size*(coords[d]+1)/n - origin[d]
	}
	return origin, extent
}

func (b *box) whole() region { return region{hi: b.extent} }

func (b *box) index(x, y, z int) int { return ((x+1)*(b.extent[1]+2)+y+1)*(b.extent[2]+2) + z + 1 }

// rows yields the start and length of each run of a region's cells in memory.
func (b *box) rows(r region) iter.Seq2[int, int] {
	return func(yield func(at, n int) bool) {
		for x := r.lo[0]; x < r.hi[0] && r.lo[2] < r.hi[2]; x++ {
			for y := r.lo[1]; y < r.hi[1]; y++ {
				if !yield(b.index(x, y, r.lo[2]), r.hi[2]-r.lo[2]) {
					return
				}
			}
		}
	}
}

// layout picks a region's cells from the box's memory.
func (b *box) layout(r region) collective.Layout {
	var shape, start, count [3]int
	for d := range 3 {
		shape[d], start[d], count[d] = b.extent[d]+2, r.lo[d]+1, r.hi[d]-r.lo[d]
	}
	return collective.Block(shape[:], start[:], count[:])
}

// totalHeat has the same bits on any number of ranks.
func (b *box) totalHeat(ctx context.Context) (float64, error) {
	inside := collective.ViewOf(b.now, b.layout(b.whole()))
	cells := make([]float64, inside.Len())
	if err := collective.CopyView(collective.Whole(cells), inside); err != nil {
		return 0, err
	}
	return collective.ExactSum(ctx, b.grid.Comm, cells)
}

// face is the box's outermost layer at a face, or the layer some cells beyond.
func (b *box) face(face, beyond int) region {
	if face%2 == 0 {
		return b.whole().layer(face/2, -beyond)
	}
	return b.whole().layer(face/2, b.extent[face/2]-1+beyond)
}

func (b *box) step(ctx context.Context) error {
	halos := collective.IneighborAlltoallView(b.grid, collective.ViewOf(b.now, b.halos), collective.ViewOf(b.now, b.faces))
	b.update(region{[3]int{1, 1, 1}, [3]int{b.extent[0] - 1, b.extent[1] - 1, b.extent[2] - 1}})
	if _, err := halos.Wait(ctx); err != nil {
		return err
	}
	for face := range 6 {
		b.update(b.face(face, 0))
	}
	b.now, b.next = b.next, b.now
	return nil
}

// update computes a region's next values, with a diffusion number of 1/8.
func (b *box) update(r region) {
	dy := b.extent[2] + 2
	dx := dy * (b.extent[1] + 2)
	for at, n := range b.rows(r) {
		next, here, before, after := b.next[at:][:n], b.now[at:][:n], b.now[at-1:][:n], b.now[at+1:][:n]
		north, south, west, east := b.now[at-dy:][:n], b.now[at+dy:][:n], b.now[at-dx:][:n], b.now[at+dx:][:n]
		for i := range next {
			next[i] = (here[i] + here[i] + before[i] + after[i] + north[i] + south[i] + west[i] + east[i]) / 8
		}
	}
}
