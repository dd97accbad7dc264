package main

import (
	"fmt"
	"io"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// draw plots the values against the kick angle if it varies, with a line for
// each threshold, and otherwise against the number of terms.
func draw(w io.Writer, format string, runs []run) error {
	p := plot.New()
	p.Y.Label.Text, p.Legend.Top = "expectation value", true
	p.Add(plotter.NewGrid())
	add := addConvergence
	if slices.ContainsFunc(runs, func(r run) bool { return r.Kick != nil && *r.Kick != *runs[0].Kick }) {
		add = addCurves
	}
	if err := add(p, runs); err != nil {
		return err
	}
	picture, err := p.WriterTo(16*vg.Centimeter, 10*vg.Centimeter, format)
	if err == nil {
		_, err = picture.WriteTo(w)
	}
	return err
}

func addCurves(p *plot.Plot, runs []run) error {
	p.X.Label.Text = "kick angle"
	var names []string
	curves := make(map[string]plotter.XYs)
	for _, r := range runs {
		name := fmt.Sprintf("threshold %.3g", r.requested)
		if curves[name] == nil {
			names = append(names, name)
		}
		curves[name] = append(curves[name], plotter.XY{X: *r.Kick, Y: r.Value})
	}
	var lines []any // what plotutil takes: each name before its points
	for _, name := range names {
		lines = append(lines, name, curves[name])
	}
	return plotutil.AddLinePoints(p, lines...)
}

// addConvergence labels each point with its threshold. The axis counts terms,
// since a threshold of 0 has no place on a logarithmic one.
func addConvergence(p *plot.Plot, runs []run) error {
	p.X.Label.Text = "peak terms (labels: threshold)"
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	var points plotter.XYLabels
	for _, r := range runs {
		points.XYs = append(points.XYs, plotter.XY{X: float64(max(r.PeakTerms, 1)), Y: r.Value})
		points.Labels = append(points.Labels, fmt.Sprintf("  %.3g", r.Threshold))
	}
	labels, err := plotter.NewLabels(points)
	if err != nil {
		return err
	}
	p.Add(labels)
	margin := (p.Y.Max - p.Y.Min) / 10
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/2, p.X.Max*2, p.Y.Min-margin, p.Y.Max+margin
	return plotutil.AddLinePoints(p, points.XYs)
}
