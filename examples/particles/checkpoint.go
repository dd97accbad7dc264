package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/rankwire/rankwire/collective"
)

// A checkpoint is a header, the particles in order of their IDs, and the number of particles
// in each cell, for plotting.
type header struct {
	Magic       [8]byte
	Step, Count int
}

var magic = [8]byte([]byte("particle"))

// share is a rank's part of n things.
func share(n, rank, ranks int) (first, count int) {
	return n * rank / ranks, n*(rank+1)/ranks - n*rank/ranks
}

// resume gives each rank any share of the particles, from a checkpoint or else new.
func (s *simulation) resume(ctx context.Context, path string, count int) error {
	c := s.grid.Comm
	f, err := collective.OpenFile(ctx, c, path)
	if errors.Is(err, fs.ErrNotExist) {
		s.header = header{Magic: magic, Count: max(count, 0)}
		first, n := share(s.Count, c.Rank(), c.Size())
		for id := range n {
			s.particles = append(s.particles, newParticle(first+id))
		}
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	headers := make([]header, 1)
	if err := collective.ReadAll(ctx, f, headers); err != nil {
		return err
	}
	s.header = headers[0]
	if s.Magic != magic || s.Count < 0 || int64(s.Count) > f.Size() {
		return fmt.Errorf("%s is not a checkpoint of this program", path)
	}
	_, n := share(s.Count, c.Rank(), c.Size())
	s.particles = make([]particle, n)
	return collective.ReadOrdered(ctx, f, s.particles)
}

func (s *simulation) save(ctx context.Context, path string) error {
	c := s.grid.Comm
	density, err := s.density(ctx)
	if err != nil {
		return err
	}
	f, err := collective.CreateFile(ctx, c, path)
	if err != nil {
		return err
	}
	defer f.Close()
	var headers []header
	if c.Rank() == 0 {
		headers = append(headers, s.header)
	}
	ids := make([]int, len(s.particles))
	for i, p := range s.particles {
		ids[i] = p.ID
	}
	first, planes := share(cells, c.Rank(), c.Size())
	// Commit refuses a file to which a write has failed.
	return errors.Join(
		collective.WriteOrdered(ctx, f, headers),
		collective.WriteLayout(ctx, f, collective.Whole(s.particles), s.Count, collective.Indexed(ids)),
		collective.WriteBlock(ctx, f, collective.Whole(density), []int{cells, cells, cells}, []int{first, 0, 0}, []int{planes, cells, cells}),
		f.Commit(ctx))
}

// density counts the particles in each cell, and returns this rank's share of the planes.
// Those do not follow the boxes, so each rank adds to them through a window, and their owners
// need not know who will.
func (s *simulation) density(ctx context.Context) ([]int32, error) {
	const plane = cells * cells
	c := s.grid.Comm
	_, planes := share(cells, c.Rank(), c.Size())
	sums, counts := make([]int32, planes*plane), make([]int32, cells*plane)
	for _, p := range s.particles {
		counts[p.cell(0)*plane+p.cell(1)*cells+p.cell(2)]++
	}
	w, err := collective.NewWindow(ctx, c, sums)
	if err != nil {
		return nil, err
	}
	for rank := range c.Size() {
		first, n := share(cells, rank, c.Size())
		for x := first; x < first+n && err == nil; x++ {
			if s.owner[0][x] == s.own[0] {
				err = w.Accumulate(ctx, counts[x*plane:][:plane], rank, (x-first)*plane, collective.Sum)
			}
		}
	}
	return sums, errors.Join(err, w.Fence(ctx), w.Free(ctx))
}
