package main

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/rankwire/rankwire/internal/bench"
)

// newPlotCanvas picks the format by the file's ending.
func newPlotCanvas(path string) (vg.CanvasWriterTo, error) {
	canvas, err := draw.NewFormattedCanvas(30*vg.Centimeter, 13*vg.Centimeter, strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
	if err != nil {
		return nil, fmt.Errorf("--plot %s: the name must end in one of %s", path, strings.Join(draw.Formats(), ", "))
	}
	return canvas, nil
}

// plotResults draws time and bandwidth by size, side by side.
func plotResults(path string, canvas vg.CanvasWriterTo, results []bench.Result) error {
	results = slices.DeleteFunc(slices.Clone(results), func(r bench.Result) bool { return r.Bytes == 0 || r.Microseconds <= 0 })
	if len(results) == 0 {
		return fmt.Errorf("--plot %s: no operation has a size to draw", path)
	}
	times, err := plotBySize(results, "Time of a call", "microseconds", func(r bench.Result) float64 { return r.Microseconds })
	if err != nil {
		return err
	}
	rates, err := plotBySize(results, "Bandwidth", "GB/s", bench.Result.Bandwidth)
	if err != nil {
		return err
	}
	times.Legend = plot.NewLegend() // the other half has room for it
	pad := vg.Centimeter / 2
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: 2 * pad, PadLeft: pad, PadRight: pad, PadTop: pad, PadBottom: pad}
	halves := plot.Align([][]*plot.Plot{{times, rates}}, tiles, draw.New(canvas))[0]
	times.Draw(halves[0])
	rates.Draw(halves[1])
	var file bytes.Buffer
	if _, err := canvas.WriteTo(&file); err != nil {
		return err
	}
	return renameio.WriteFile(path, file.Bytes(), 0o666)
}

func plotBySize(results []bench.Result, title, unit string, value func(bench.Result) float64) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s, %d ranks", title, results[0].Ranks)
	p.X.Label.Text, p.Y.Label.Text = "bytes in one rank's send buffer", unit
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.Add(plotter.NewGrid())
	var ops []string
	var sizes plot.ConstantTicks
	points := map[string]plotter.XYs{}
	for _, r := range results {
		if points[r.Op] == nil {
			ops = append(ops, r.Op)
		}
		if r.Op == ops[0] {
			sizes = append(sizes, plot.Tick{Value: float64(r.Bytes), Label: bench.FormatSize(r.Bytes)})
		}
		points[r.Op] = append(points[r.Op], plotter.XY{X: float64(r.Bytes), Y: value(r)})
	}
	for i, op := range ops {
		slices.SortFunc(points[op], func(a, b plotter.XY) int { return int(a.X - b.X) })
		line, marks, err := plotter.NewLinePoints(points[op])
		if err != nil {
			return nil, err
		}
		line.Color = plotutil.DarkColors[i%len(plotutil.DarkColors)]
		marks.Color, marks.Shape = line.Color, plotutil.Shape(i)
		p.Add(line, marks)
		p.Legend.Add(op, line, marks)
	}
	var decades plot.ConstantTicks
	for e := math.Floor(math.Log10(p.Y.Min)); e <= math.Floor(math.Log10(p.Y.Max))+1; e++ {
		decades = append(decades, plot.Tick{Value: math.Pow(10, e), Label: strconv.FormatFloat(math.Pow(10, e), 'f', max(int(-e), 0), 64)})
	}
	p.X.Tick.Marker, p.X.Min, p.X.Max = sizes, p.X.Min/1.5, p.X.Max*1.5
	p.Y.Tick.Marker, p.Y.Min, p.Y.Max = decades, decades[0].Value, decades[len(decades)-1].Value
	return p, nil
}
