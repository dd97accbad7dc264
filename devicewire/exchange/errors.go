package exchange

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrVeto is matched by a [*VetoError].
	ErrVeto = errors.New("exchange vetoed")
	// ErrConsume is matched by a [*ConsumeError].
	ErrConsume = errors.New("exchange failed after the vote")
	// ErrBucketTooLarge means that one row is larger than [Config.ChunkBytes] or,
	// with [Config.WholeBuckets], that the rows of one bucket position are.
	ErrBucketTooLarge = errors.New("one bucket exceeds the receive cap")
	// ErrPlan means that a step is invalid, or that ranks' steps do not fit together.
	ErrPlan = errors.New("bad exchange plan")
	// ErrSetup means that some rank could not set up, or that ranks' Configs differ.
	ErrSetup = errors.New("cannot set up the exchange")
	// ErrClosed means that the exchange was closed.
	ErrClosed = errors.New("the exchange is closed")
)

// A Failure is one rank's reason for a no.
type Failure struct {
	Rank   int
	Host   string
	Reason string
	// Err is the error itself on the rank that failed. On other ranks it has
	// the same text, and errors.Is finds the same sentinels in it.
	Err error
}

// A VetoError means that some ranks voted no. No rows moved and none were
// consumed, so the step can be tried again, perhaps smaller.
type VetoError struct{ Failures []Failure }

func (e *VetoError) Error() string { return describe(ErrVeto, e.Failures) }

// Unwrap returns ErrVeto and the failures' errors.
func (e *VetoError) Unwrap() []error { return causes(ErrVeto, e.Failures) }

// A ConsumeError means that a callback or the wire failed after a yes. Other
// ranks may have consumed all their rows, so the step cannot be repeated.
type ConsumeError struct{ Failures []Failure }

func (e *ConsumeError) Error() string { return describe(ErrConsume, e.Failures) }

// Unwrap returns ErrConsume and the failures' errors.
func (e *ConsumeError) Unwrap() []error { return causes(ErrConsume, e.Failures) }

func describe(kind error, failures []Failure) string {
	const shown = 4
	var reasons []string
	for _, f := range failures[:min(shown, len(failures))] {
		reasons = append(reasons, fmt.Sprintf("rank %d on %s: %s", f.Rank, f.Host, f.Reason))
	}
	if len(failures) > shown {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(failures)-shown))
	}
	return fmt.Sprintf("%v: %s", kind, strings.Join(reasons, "; "))
}

func causes(kind error, failures []Failure) []error {
	errs := []error{kind}
	for _, f := range failures {
		errs = append(errs, f.Err)
	}
	return errs
}
