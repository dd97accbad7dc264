package main

import (
	_ "embed"
	"math"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A problem is Love's equation for two unit discs at opposite potentials,
//
//	f(x) = 1 + 1/π ∫ gap / (gap² + (x-y)²) f(y) dy  over -1 < y < 1,
//
// by the midpoint rule. Each pass puts the last f into the right-hand side.
type problem struct {
	points, passes int
	gap            float64
}

func entry(i, j, n int, gap float64) float32 {
	step := 2 / float64(n)
	distance := float64(i-j) * step
	return float32(gap * step / (math.Pi * (gap*gap + distance*distance)))
}

// capacitance is the mean of f, in units of 4 ε₀ times the radius.
func capacitance(f []float64) (mean float64) {
	for _, v := range f {
		mean += v / float64(len(f))
	}
	return mean
}

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

// reference solves the problem in plain Go.
func (p problem) reference() []float64 {
	byDistance := make([]float64, p.points)
	for d := range byDistance {
		byDistance[d] = float64(entry(d, 0, p.points, p.gap))
	}
	f := ones(p.points)
	for range p.passes {
		next := ones(p.points)
		for i := range next {
			for j, v := range f {
				next[i] += byDistance[max(i-j, j-i)] * v
			}
		}
		f = next
	}
	return f
}

//go:embed love.ptx
var ptx string

var assemble = &device.Kernel{Name: "assemble", PTX: ptx, Twin: func(c *device.Call) {
	rows, first, n, gap := device.Slice[float32](c, 0), c.Int(2), c.Int(3), c.Float64(4)
	for i := range c.Int(1) {
		for j := range n {
			rows[i*n+j] = entry(first+i, j, n, gap)
		}
	}
}}

var sweep = &device.Kernel{Name: "sweep", PTX: ptx, Twin: func(c *device.Call) {
	next, source := device.Slice[float64](c, 0), device.Slice[float64](c, 1)
	rows, f := device.Slice[float32](c, 2), device.Slice[float64](c, 3)
	for i := range next {
		sum := 0.0
		for j, v := range rows[i*len(f):][:len(f)] {
			sum += float64(v) * f[j]
		}
		next[i] = source[i] + sum
	}
}}
