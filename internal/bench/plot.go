package bench

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The axes are drawn here on gonum's canvases, because its package plot parses fonts
// as it loads. That would slow the start of every job by 5 to 10%.

const (
	chartWidth, chartHeight vg.Length = 340, 270
	margin                  vg.Length = 55
	legendWidth             vg.Length = 110
)

// PlotFormats makes a canvas for each ending of a file's name.
var PlotFormats = map[string]func(w, h vg.Length) vg.CanvasWriterTo{
	".png": func(w, h vg.Length) vg.CanvasWriterTo { return vgimg.PngCanvas{Canvas: vgimg.New(w, h)} },
	".svg": func(w, h vg.Length) vg.CanvasWriterTo { return vgsvg.New(w, h) },
}

var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}, {130, 80, 200, 255},
}

type figure struct {
	vg.Canvas
	face font.Face
	ops  []string
}

// Plot draws time and bandwidth by size, side by side, in one of the PlotFormats.
// Path names the transports or the wire in the titles.
func Plot(w io.Writer, format, path string, results []Result) error {
	results = slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Bytes == 0 || r.Microseconds <= 0 })
	if len(results) == 0 {
		return errors.New("no operation has a size to draw")
	}
	width, height := 2*(chartWidth+margin+10)+legendWidth, chartHeight+2*margin-20
	canvas := PlotFormats[format](width, height)
	f := figure{Canvas: canvas, face: font.NewCache(liberation.Collection()).Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, 10)}
	f.SetColor(color.White)
	f.Fill(vg.Rectangle{Max: vg.Point{X: width, Y: height}}.Path())
	for _, r := range results {
		if !slices.Contains(f.ops, r.Op) {
			f.ops = append(f.ops, r.Op)
		}
	}
	slices.SortStableFunc(results, func(a, b Result) int { return a.Bytes - b.Bytes })
	f.Translate(vg.Point{X: margin, Y: margin - 10})
	job := fmt.Sprintf(", %d ranks over %s", results[0].Ranks, path)
	f.chart(results, "Microseconds a call"+job, func(r Result) float64 { return r.Microseconds })
	f.Translate(vg.Point{X: chartWidth + margin + 10})
	f.chart(results, "GB/s"+job, Result.Bandwidth)
	for i, op := range f.ops {
		y := chartHeight - 10 - 16*vg.Length(i)
		f.line(palette[i%len(palette)], 2, vg.Point{X: chartWidth + 15, Y: y}, vg.Point{X: chartWidth + 35, Y: y})
		f.label(op, chartWidth+40, y-3, 0)
	}
	_, err := canvas.WriteTo(w)
	return err
}

// chart draws a value of each result against its size, on logarithmic axes.
func (f figure) chart(results []Result, title string, value func(Result) float64) {
	low, high, sizes := math.Inf(1), math.Inf(-1), map[int]bool{}
	for _, r := range results {
		decade := math.Floor(math.Log10(value(r)))
		low, high, sizes[r.Bytes] = min(low, decade), max(high, decade+1), true
	}
	left, right := math.Log2(float64(results[0].Bytes))-1, math.Log2(float64(results[len(results)-1].Bytes))+1
	x := func(bytes int) vg.Length {
		return chartWidth * vg.Length((math.Log2(float64(bytes))-left)/(right-left))
	}
	y := func(decade float64) vg.Length { return chartHeight * vg.Length((decade-low)/(high-low)) }

	grid, lastLabel := color.Gray{Y: 215}, -chartWidth
	for decade := low; decade <= high; decade++ {
		f.line(grid, 0.5, vg.Point{Y: y(decade)}, vg.Point{X: chartWidth, Y: y(decade)})
		f.label(strconv.FormatFloat(math.Pow(10, decade), 'f', max(int(-decade), 0), 64), -5, y(decade)-3, 1)
	}
	for _, bytes := range slices.Sorted(maps.Keys(sizes)) {
		f.line(grid, 0.5, vg.Point{X: x(bytes)}, vg.Point{X: x(bytes), Y: chartHeight})
		if x(bytes) > lastLabel+28 {
			f.label(FormatSize(bytes), x(bytes), -14, 0.5)
			lastLabel = x(bytes)
		}
	}
	f.label(title, chartWidth/2, chartHeight+12, 0.5)
	f.label("Bytes in one rank's send buffer", chartWidth/2, -32, 0.5)
	for i, op := range f.ops {
		var points []vg.Point
		for _, r := range results {
			if r.Op == op {
				p := vg.Point{X: x(r.Bytes), Y: y(math.Log10(value(r)))}
				f.line(palette[i%len(palette)], 4, p.Sub(vg.Point{X: 2}), p.Add(vg.Point{X: 2}))
				points = append(points, p)
			}
		}
		f.line(palette[i%len(palette)], 1.2, points...)
	}
}

func (f figure) line(c color.Color, width vg.Length, points ...vg.Point) {
	var path vg.Path
	path.Move(points[0])
	for _, p := range points[1:] {
		path.Line(p)
	}
	f.SetColor(c)
	f.SetLineWidth(width)
	f.Stroke(path)
}

// label writes text with a share of its width to the left of x.
func (f figure) label(text string, x, y, share vg.Length) {
	f.SetColor(color.Black)
	f.FillString(f.face, vg.Point{X: x - share*f.face.Width(text), Y: y}, text)
}
