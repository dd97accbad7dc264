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

func (r *runner) header() preamble {
	return preamble{
		header:    header{Program: r.digest, Words: int64(r.program.Words), MinAbsCoeff: r.MinAbsCoeff, At: r.position},
		extension: extension{Origin: r.origin, MaxTerms: r.MaxTerms, RankBytes: r.RankBytes, Steps: int64(len(r.steps))},
		steps:     r.steps,
	}
}

// CheckpointOrigin returns the format version of the first checkpoint of the run
// that a file belongs to, or 0 if it cannot be read; Run then says why. The
// program must be compiled as it was for that version.
func CheckpointOrigin(path string) int {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	_, h, err := newDecoder(file)
	if err != nil {
		return 0
	}
	return int(h.Origin)
}

// unrecordedBudget is how many times its peak the budget of a run is taken to
// have been at most, where version 1 does not say.
const unrecordedBudget = 4

// checkBudget refuses a checkpoint that a smaller budget has made coarser than
// this run is meant to be. What it dropped cannot be brought back.
func (r *runner) checkBudget(h preamble) error {
	looser := func(now, then int64) bool { return then > 0 && (now == 0 || now > then) }
	larger := looser(r.MaxTerms, h.MaxTerms) || looser(r.RankBytes, h.RankBytes)
	if h.version == 1 {
		larger = looser(r.budget.terms, unrecordedBudget*max(h.At.Peak, 1))
	}
	if !larger || h.At.Threshold == h.MinAbsCoeff {
		return nil
	}
	return fmt.Errorf("a smaller budget raised its threshold to %.3g, at a peak of %d terms, and a larger one cannot bring back what was dropped; "+
		"give the earlier budget, or another checkpoint file to start again", h.At.Threshold, h.At.Peak)
}

func (r *runner) save(ctx context.Context) (err error) {
	defer r.comm.Span("checkpoint").End()
	defer func() {
		r.saved = time.Now()
		if err != nil {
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
	if err == nil {
		r.steps, err = collective.BcastSlice(ctx, c, r.steps, 0)
	}
	return r.Done >= 0, err
}

// fitsSteps reports whether a checkpoint has the result of every step that it has passed.
func (r *runner) fitsSteps(h preamble) bool {
	steps, n := r.program.Steps, len(h.steps)
	return n == len(steps) || n < len(steps) && int64(steps[n].Ops) >= h.At.Done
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
	case h.At.Done < 0 || h.At.Done > int64(len(r.program.Ops)) || h.At.Terms < 0 || !r.fitsSteps(h):
		return position{}, errDamaged
	}
	if err := r.checkBudget(h); err != nil {
		return position{}, err
	}
	r.origin, r.steps = h.Origin, h.steps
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
