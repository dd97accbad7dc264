package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// gatherSlice gives rank 0 the plane of the cube at a first coordinate.
func (b *box) gatherSlice(ctx context.Context, x int) ([]float64, error) {
	var mine []float64
	if at := x - b.origin[0]; at >= 0 && at < b.extent[0] {
		mine = b.cells(b.whole().layer(0, at))
	}
	parts, err := collective.GatherSlices(ctx, b.grid.Comm, mine, 0)
	if parts == nil {
		return nil, err
	}
	plane := make([]float64, b.size*b.size)
	for rank, part := range parts {
		origin, extent := b.place(rank)
		for y := origin[1]; len(part) > 0; y, part = y+1, part[extent[2]:] {
			copy(plane[y*b.size+origin[2]:], part[:extent[2]])
		}
	}
	return plane, nil
}

// draw shades a plane from black through red and yellow to white at its hottest.
func draw(path string, plane []float64, size int) error {
	zoom, hottest := max(512/size, 1), max(slices.Max(plane), 1e-300)
	picture := image.NewRGBA(image.Rect(0, 0, size*zoom, size*zoom))
	for y := range size * zoom {
		for x := range size * zoom {
			heat := 3 * plane[y/zoom*size+x/zoom] / hottest
			glow := func(from float64) uint8 { return uint8(255 * min(max(heat-from, 0), 1)) }
			picture.SetRGBA(x, y, color.RGBA{glow(0), glow(1), glow(2), 255})
		}
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
