package main

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire/collective"
)

// A box has 26 neighbours and itself, numbered by their offsets as three digits in base 3.
const directions, here = 27, 13

type simulation struct {
	header
	grid      *collective.Grid
	around    *collective.Graph
	dims, own []int         // of the grid, and this rank's place on it
	owner     [3][cells]int // the place of the boxes that have each layer of cells

	particles         []particle
	leaving, arriving [][]particle // by direction
}

func newSimulation(ctx context.Context, c *collective.Comm) (*simulation, error) {
	grid, err := collective.NewGrid(ctx, c, []int{0, 0, 0}, []bool{true, true, true})
	if err != nil {
		return nil, err
	}
	s := &simulation{grid: grid, dims: grid.Dims(), own: grid.Coords(grid.Rank())}
	if s.dims[0] > cells {
		return nil, fmt.Errorf("a %v grid of ranks has more boxes than the %d cells along an edge", s.dims, cells)
	}
	s.leaving, s.arriving = make([][]particle, directions), make([][]particle, directions)
	var sources, destinations []int
	for i := range directions {
		x, y, z := i/9-1, i/3%3-1, i%3-1
		sources = append(sources, grid.RankAt([]int{s.own[0] - x, s.own[1] - y, s.own[2] - z}))
		destinations = append(destinations, grid.RankAt([]int{s.own[0] + x, s.own[1] + y, s.own[2] + z}))
	}
	sources[here], destinations[here] = collective.NoRank, collective.NoRank
	s.around, err = collective.NewGraph(ctx, c, sources, destinations)
	return s, err
}

// advance takes one step, in which a rank waits only for its neighbours.
func (s *simulation) advance(ctx context.Context) error {
	for i := range s.particles {
		s.particles[i].move()
	}
	s.Step++
	_, err := s.migrate(ctx)
	return err
}

// direction is that of the next box on the shortest way to a particle's own.
func (s *simulation) direction(p *particle) (direction int) {
	for d, n := range s.dims {
		direction *= 3
		switch ahead := (s.owner[d][p.cell(d)] - s.own[d] + n) % n; {
		case ahead == 0:
			direction++
		case ahead <= n/2:
			direction += 2
		}
	}
	return direction
}

// migrate passes each particle that is in the wrong box to a neighbour, and returns how many left.
func (s *simulation) migrate(ctx context.Context) (left int, _ error) {
	for i := range s.leaving {
		s.leaving[i] = s.leaving[i][:0]
	}
	staying := s.particles[:0]
	for i := range s.particles {
		if to := s.direction(&s.particles[i]); to == here {
			staying = append(staying, s.particles[i])
		} else {
			s.leaving[to] = append(s.leaving[to], s.particles[i])
		}
	}
	left = len(s.particles) - len(staying)
	if err := collective.NeighborSlices(ctx, s.around, s.arriving, s.leaving); err != nil {
		return 0, err
	}
	for _, some := range s.arriving {
		staying = append(staying, some...)
	}
	s.particles = staying
	return left, nil
}

// balance moves the walls so that each slab of boxes has as many particles as any other,
// and then moves the particles until all are in their boxes.
func (s *simulation) balance(ctx context.Context) error {
	layers := make([][cells]int, 3)
	for i := range s.particles {
		for d := range layers {
			layers[d][s.particles[i].cell(d)]++
		}
	}
	if err := collective.Allreduce(ctx, s.grid.Comm, layers, layers, collective.Sum); err != nil {
		return err
	}
	for d, n := range s.dims {
		place, before := 0, 0
		for cell, count := range layers[d] {
			full := (before+count/2)*n > (place+1)*s.Count
			if cell > 0 && place < n-1 && (full || cells-cell == n-1-place) { // each box gets a cell
				place++
			}
			s.owner[d][cell], before = place, before+count
		}
	}
	for moved := []int{1}; moved[0] > 0; {
		left, err := s.migrate(ctx)
		if err == nil {
			err = collective.Allreduce(ctx, s.grid.Comm, moved, []int{left}, collective.Sum)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
