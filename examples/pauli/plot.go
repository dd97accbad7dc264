package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// A curve is the runs that differ only along the horizontal axis.
type curve struct {
	name   string
	points plotter.XYLabels
}

// draw plots the values against the step, or else the first swept parameter, or
// else the number of terms. Whatever else varies gives each line its name.
func draw(w io.Writer, format string, s *settings, runs []run) error {
	p := plot.New()
	p.Title.Text, p.Y.Label.Text = s.plotTitles()
	p.Legend.Top = true
	p.Add(plotter.NewGrid())
	convergence := !s.eachStep && len(s.params.swept) == 0
	switch {
	case convergence:
		// The axis counts terms, since a threshold of 0 has no place on a logarithmic one.
		p.X.Label.Text = "peak terms (labels: threshold)"
	case s.eachStep:
		p.X.Label.Text = "step"
	case s.circuitFile == "":
		p.X.Label.Text = s.params.swept[0] + " angle"
	default:
		p.X.Label.Text = s.params.swept[0]
	}
	curves := s.curves(runs, convergence)
	for i, c := range curves {
		if err := c.addTo(p, i, convergence); err != nil {
			return err
		}
	}
	if convergence && len(curves) > 0 {
		p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
		margin := (p.Y.Max - p.Y.Min) / 10
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/2, p.X.Max*2, p.Y.Min-margin, p.Y.Max+margin
	}
	if len(curves) > 0 && curves[0].name != "" { // room for the legend
		p.Y.Max += (p.Y.Max - p.Y.Min) * 0.07 * float64(min(len(curves), 10))
	}
	picture, err := p.WriterTo(16*vg.Centimeter, 10*vg.Centimeter, format)
	if err == nil {
		_, err = picture.WriteTo(w)
	}
	return err
}

func (s *settings) plotTitles() (title, vertical string) {
	subject := fmt.Sprintf("%d observables", len(s.observables))
	if len(s.observables) == 1 {
		subject = s.observables[0].label()
	}
	circuit := filepath.Base(s.circuitFile)
	switch s.circuitFile {
	case "":
		circuit = fmt.Sprintf("%d steps of the kicked Ising circuit", s.model.Steps)
	case "-":
		circuit = "the circuit"
	}
	if s.repeat > 1 {
		circuit = fmt.Sprintf("%d layers of %s", s.repeat, circuit)
	}
	vertical = "expectation value"
	if s.overlap != "" {
		vertical = "overlap"
	}
	if len(s.observables) == 1 {
		vertical += " of " + subject
	}
	return subject + " after " + circuit, vertical
}

// curves leaves out the runs that have no value.
func (s *settings) curves(runs []run, convergence bool) (curves []*curve) {
	byName := make(map[string]*curve)
	for _, r := range runs {
		if r.Lost {
			continue
		}
		x, others := float64(max(r.PeakTerms, 1)), s.params.swept
		if s.eachStep {
			x = float64(r.Step)
		} else if !convergence {
			x, others = r.Params[others[0]], others[1:]
		}
		var name []string
		if len(s.observables) > 1 {
			name = append(name, s.observables[r.observable].label())
		}
		for _, param := range others {
			name = append(name, fmt.Sprintf("%s = %.6g", param, r.Params[param]))
		}
		if !convergence {
			name = append(name, fmt.Sprintf("threshold %.3g", r.requested))
		}
		key := fmt.Sprint(r.observable, name)
		if byName[key] == nil {
			byName[key] = &curve{name: strings.Join(name, ", ")}
			curves = append(curves, byName[key])
		}
		points := &byName[key].points
		points.XYs = append(points.XYs, plotter.XY{X: x, Y: *r.Value})
		points.Labels = append(points.Labels, fmt.Sprintf("  %.3g", r.Threshold))
	}
	return curves
}

func (c *curve) addTo(p *plot.Plot, style int, labelled bool) error {
	line, marks, err := plotter.NewLinePoints(c.points)
	if err != nil {
		return err
	}
	line.Color, marks.Color, marks.Shape = plotutil.Color(style), plotutil.Color(style), plotutil.Shape(style)
	p.Add(line, marks)
	if c.name != "" {
		p.Legend.Add(c.name, line, marks)
	}
	if !labelled {
		return nil
	}
	labels, err := plotter.NewLabels(c.points)
	if err == nil {
		p.Add(labels)
	}
	return err
}
