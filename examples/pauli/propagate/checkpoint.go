package propagate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/internal/outfile"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// saveIfDue writes a checkpoint when rank 0's clock says so.
func (r *runner) saveIfDue(ctx context.Context) error {
	if r.Checkpoint == "" {
		return nil
	}
	due := []bool{time.Since(r.saved) >= r.CheckpointEvery}
	if err := collective.Bcast(ctx, r.comm, due, 0); err != nil || !due[0] {
		return err
	}
	return r.save(ctx)
}

func (r *runner) header() header {
	return header{Program: r.digest, Words: int64(r.program.Words), MinAbsCoeff: r.MinAbsCoeff, At: r.position}
}

func (r *runner) save(ctx context.Context) (err error) {
	defer r.comm.Span("checkpoint").End()
	defer func() {
		if r.saved = time.Now(); err != nil {
			err = fmt.Errorf("writing checkpoint %s: %w", r.Checkpoint, err)
		}
	}()
	var file *outfile.File
	var encoder *encoder
	if r.comm.Rank() == 0 {
		if file, err = outfile.Create(r.Checkpoint); err == nil {
			defer file.Discard()
			encoder, err = newEncoder(file, r.header())
		}
	}
	if err := ShareError(ctx, r.comm, err); err != nil {
		return err
	}
	if err := Gather(ctx, r.comm, r.backend, r.program.Words, encoder.terms); err != nil {
		return err
	}
	if r.comm.Rank() == 0 {
		if err = encoder.finish(); err == nil {
			err = file.Commit()
		}
	}
	return ShareError(ctx, r.comm, err)
}

// resume loads the checkpoint, if there is one. Rank 0 reads it and gives the
// pieces to the ranks in turn, so the writer's number of ranks does not matter.
func (r *runner) resume(ctx context.Context) (resumed bool, err error) {
	c, err := r.comm.Dup(ctx)
	if err != nil {
		return false, err
	}
	defer c.Free()
	var failure error
	if c.Rank() == 0 {
		r.position, failure = r.read(ctx, c)
		if errors.Is(failure, fs.ErrNotExist) {
			r.Done, failure = -1, nil
		}
		for to := 1; to < c.Size() && err == nil; to++ {
			err = endTerms(ctx, c, to)
		}
	} else {
		err = receiveTerms(ctx, c, 0, r.program.Words, func(terms program.Terms) error { return r.backend.Add(ctx, terms) })
	}
	if err != nil {
		return false, err
	}
	if err := ShareError(ctx, c, failure); err != nil {
		return false, fmt.Errorf("cannot resume from %s: %w", r.Checkpoint, err)
	}
	at := []position{r.position}
	err = collective.Bcast(ctx, c, at, 0)
	r.position = at[0]
	return r.Done >= 0, err
}

func (r *runner) read(ctx context.Context, c *collective.Comm) (position, error) {
	file, err := os.Open(r.Checkpoint)
	if err != nil {
		return position{}, err
	}
	defer file.Close()
	decoder, h, err := newDecoder(file)
	switch want := r.header(); {
	case err != nil:
		return position{}, err
	case h.Program != want.Program || h.Words != want.Words:
		return position{}, errors.New("it is a checkpoint of another circuit, observable, noise model, initial state, weight limit or pruning setting")
	case h.MinAbsCoeff != want.MinAbsCoeff:
		return position{}, fmt.Errorf("it was made with threshold %v, not %v", h.MinAbsCoeff, want.MinAbsCoeff)
	case h.At.Done < 0 || h.At.Done > int64(len(r.program.Ops)) || h.At.Terms < 0:
		return position{}, errDamaged
	}
	buffer := newPiece(r.program.Words)
	for left, to := h.At.Terms, 0; left > 0; to = (to + 1) % c.Size() {
		piece := buffer.Slice(0, int(min(left, int64(buffer.Len()))))
		left -= int64(piece.Len())
		if err := decoder.terms(piece); err != nil {
			return position{}, err
		}
		if to == 0 {
			err = r.backend.Add(ctx, piece)
		} else {
			err = sendTerms(ctx, c, to, piece)
		}
		if err != nil {
			return position{}, err
		}
	}
	if err := decoder.finish(); err != nil {
		return position{}, err
	}
	// This shows now that the next one can be written, and clears a killed run's draft.
	draft, err := outfile.Create(r.Checkpoint)
	if err == nil {
		draft.Discard()
	}
	return h.At, err
}
