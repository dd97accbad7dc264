package propagate

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// pieceWords bounds a message of terms, and with it rank 0's memory for them.
const pieceWords = 1 << 17

func pieceTerms(words int) int { return max(1, pieceWords/(2*words)) }

// Gather passes the whole sum to yield on rank 0, in pieces that are valid until
// yield returns, and in no particular order. It is collective. An error from
// yield ends the calls to it, and is returned on all ranks.
func Gather(ctx context.Context, c *collective.Comm, backend Backend, words int, yield func(program.Terms) error) error {
	c, err := c.Dup(ctx)
	if err != nil {
		return err
	}
	defer c.Free()
	var failure error
	consume := func(terms program.Terms) error {
		if failure == nil {
			failure = yield(terms)
		}
		return nil
	}
	if c.Rank() == 0 {
		err = backend.Export(ctx, consume)
		for from := 1; from < c.Size() && err == nil; from++ {
			err = receiveTerms(ctx, c, from, words, consume)
		}
	} else if err = backend.Export(ctx, func(terms program.Terms) error { return sendTerms(ctx, c, 0, terms) }); err == nil {
		err = endTerms(ctx, c, 0)
	}
	if err != nil {
		return err
	}
	return ShareError(ctx, c, failure)
}

// ShareError returns rank 0's err on every rank, for work that only rank 0 does,
// such as reading a file. Other ranks get its text. It is collective.
func ShareError(ctx context.Context, c *collective.Comm, err error) error {
	var message []byte
	if err != nil {
		message = []byte(" " + err.Error()) // never empty
	}
	message, shareErr := collective.BcastSlice(ctx, c, message, 0)
	switch {
	case shareErr != nil:
		return shareErr
	case len(message) == 0:
		return nil
	case c.Rank() == 0:
		return err
	}
	return errors.New(string(message[1:]))
}

func sendTerms(ctx context.Context, c *collective.Comm, to int, terms program.Terms) error {
	for at := 0; at < terms.Len(); at += pieceTerms(terms.Words) {
		piece := terms.Slice(at, min(at+pieceTerms(terms.Words), terms.Len()))
		if err := collective.Send(ctx, c, piece.Coeffs, to, 0); err != nil {
			return err
		}
		if err := collective.Send(ctx, c, piece.Keys, to, 0); err != nil {
			return err
		}
	}
	return nil
}

func endTerms(ctx context.Context, c *collective.Comm, to int) error {
	return collective.Send(ctx, c, []float64{}, to, 0)
}

func newPiece(words int) program.Terms {
	n := pieceTerms(words)
	return program.Terms{Words: words, Keys: make([]uint64, 2*words*n), Coeffs: make([]float64, n)}
}

// receiveTerms passes on what one rank sends with sendTerms, up to its endTerms.
func receiveTerms(ctx context.Context, c *collective.Comm, from, words int, yield func(program.Terms) error) error {
	for buffer := newPiece(words); ; {
		status, err := collective.Recv(ctx, c, buffer.Coeffs, from, 0)
		if err != nil || status.Count == 0 {
			return err
		}
		piece := buffer.Slice(0, status.Count)
		if _, err := collective.Recv(ctx, c, piece.Keys, from, 0); err != nil {
			return err
		}
		if err := yield(piece); err != nil {
			return err
		}
	}
}
