package main

import (
	"math"
	"math/rand/v2"
)

// The cube has cells along each edge. Positions are measured in cells, and velocities in
// cells per step.
const cells = 64

// maxSpeed keeps a step shorter than a cell, and so than any box.
const maxSpeed = 0.9

type particle struct {
	ID                 int
	Position, Velocity [3]float64
}

var well = [3]float64{5, 20, 60}

func newParticle(id int) particle {
	random, p := rand.NewPCG(uint64(id), 1), particle{ID: id}
	uniform := func() float64 { return float64(random.Uint64()>>11) / (1 << 53) }
	for d := range 3 {
		p.Position[d], p.Velocity[d] = cells*uniform(), uniform()-0.5
	}
	return p
}

// move pulls the particle toward the nearest image of the well, against a little friction.
func (p *particle) move() {
	for d := range 3 {
		distance := well[d] - p.Position[d]
		distance -= cells * math.Round(distance/cells)
		p.Velocity[d] = min(max(0.998*p.Velocity[d]+distance/2000, -maxSpeed), maxSpeed)
		p.Position[d] += p.Velocity[d]
		p.Position[d] -= cells * math.Floor(p.Position[d]/cells)
	}
}

// cell is the particle's cell in one dimension. Rounding can leave a position at the far wall.
func (p *particle) cell(d int) int { return int(p.Position[d]) % cells }
