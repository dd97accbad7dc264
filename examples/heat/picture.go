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
	var mine collective.Layout
	if at := x - b.origin[0]; at >= 0 && at < b.extent[0] {
		mine = b.layout(b.whole().layer(0, at))
	}
	var plane []float64
	var places []collective.Layout
	if b.grid.Rank() == 0 {
		plane, places = make([]float64, b.size*b.size), make([]collective.Layout, b.grid.Size())
	}
	for rank := range places {
		if origin, extent := b.place(rank); x >= origin[0] && x < origin[0]+extent[0] {
			places[rank] = collective.Block([]int{b.size, b.size}, origin[1:], extent[1:])
		}
	}
	return plane, collective.GatherView(ctx, b.grid.Comm, collective.ViewOf(plane, collective.Parts(places...)), collective.ViewOf(b.now, mine), 0)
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
