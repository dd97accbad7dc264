package collective

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/internal/portable"
)

// ShareError makes all ranks fail if any has. Each rank gives the error of its
// own work, or nil. The result is nil on all ranks, or on all a [*SharedError]
// with the same text. It is collective, and leaves the Comm usable.
//
// If the Comm itself fails, the result joins err and that failure.
func ShareError(ctx context.Context, c *Comm, err error) error {
	failed := []bool{err != nil}
	if commErr := Allreduce(ctx, c, failed, failed, LogicalOr); commErr != nil {
		return errors.Join(err, commErr)
	}
	if !failed[0] {
		return nil
	}
	all, commErr := AllgatherValue(ctx, c, portable.Encode(err))
	if commErr != nil {
		return errors.Join(err, commErr)
	}
	var causes, effects []RankError
	for rank, remote := range all {
		if remote == nil {
			continue
		}
		failure := RankError{Rank: rank, Host: c.Host(rank), Err: remote}
		if rank == c.Rank() {
			failure.Err = err
		}
		if errors.Is(remote, ErrRevoked) {
			effects = append(effects, failure)
		} else {
			causes = append(causes, failure)
		}
	}
	return &SharedError{append(causes, effects...)}
}

// A SharedError lists the ranks that gave [ShareError] an error.
type SharedError struct {
	// Failures is in order of rank, except that those which match [ErrRevoked]
	// come last, because they usually follow from one of the others.
	Failures []RankError
}

// Error gives the first few failures.
func (e *SharedError) Error() string {
	const shown = 4
	var texts []string
	for _, f := range e.Failures[:min(shown, len(e.Failures))] {
		texts = append(texts, f.Error())
	}
	if len(e.Failures) > shown {
		texts = append(texts, fmt.Sprintf("and %d more ranks", len(e.Failures)-shown))
	}
	return strings.Join(texts, "; ")
}

// Unwrap returns the failures.
func (e *SharedError) Unwrap() []error {
	errs := make([]error, len(e.Failures))
	for i, f := range e.Failures {
		errs[i] = f
	}
	return errs
}

// A RankError is one rank's part of a [SharedError].
type RankError struct {
	Rank int // in the Comm
	Host string
	// Err is the error itself on that rank. On the others it has the same text,
	// and errors.Is finds the same sentinels in it.
	Err error
}

func (e RankError) Error() string { return fmt.Sprintf("rank %d on %s: %v", e.Rank, e.Host, e.Err) }

// Unwrap returns Err.
func (e RankError) Unwrap() error { return e.Err }
