package rankwire

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// An exitError is why a rank failed, with what [Main] needs to end it.
type exitError struct {
	cause    error
	code     int
	who      string // names the rank when it is one of several
	reported bool   // a launcher has heard it, and prints it
}

func (e *exitError) Error() string { return e.cause.Error() }
func (e *exitError) Unwrap() error { return e.cause }
func (e *exitError) ExitCode() int { return e.code }

// Abort ends the whole job, even one that continues after failures. The calls
// of every rank return an error, and the launcher exits with code, or with 1 if
// code is outside 1 to 255. Abort is not collective and does not exit the
// process. It returns cause, for the caller to return in turn.
func (r *Rank) Abort(code int, cause error) error {
	if cause == nil {
		cause = errors.New("the job was aborted")
	}
	return r.fail(rendezvous.Aborted, code, cause)
}

// fail makes this rank a failed one, and tells the job why. The first cause stays.
func (r *Rank) fail(kind rendezvous.Kind, code int, cause error) error {
	return r.failWithin(context.Background(), kind, code, cause)
}

// failWithin is fail for a call that must return soon after ctx ends.
func (r *Rank) failWithin(ctx context.Context, kind rendezvous.Kind, code int, cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		if errors.Is(cause, r.failure) {
			return cause
		}
		return r.failure
	}
	if code < 1 || code > 255 {
		code = 1
	}
	f := rendezvous.Failure{Rank: r.env.Rank, Host: r.Host, Kind: kind, Code: code, Cause: cause.Error(), KnockOn: r.knockOn(cause)}
	r.failure = &exitError{cause: cause, code: code}
	if r.env.Size > 1 {
		r.failure.who = rendezvous.Failure{Rank: f.Rank, Host: f.Host}.Error()
	}
	// The others hear the cause before they see this rank's links break.
	severed := rendezvous.NoRank
	if e, ok := errors.AsType[*collective.RankFailedError](cause); ok {
		severed = e.Rank
	}
	r.failure.reported = r.member != nil && r.member.Fail(ctx, f, severed)
	if r.endpoint != nil {
		r.endpoint.Abort(r.failure)
	}
	r.end(r.failure)
	return r.failure
}

// knockOn reports whether err only passes on what happened elsewhere.
func (r *Rank) knockOn(err error) bool {
	if e, ok := errors.AsType[*collective.RevokedError](err); ok && e.Rank != r.env.Rank {
		return true
	}
	_, decided := errors.AsType[rendezvous.Failure](err)
	return decided || errors.Is(err, collective.ErrRankFailed) || errors.Is(err, context.Canceled) && r.over.Err() != nil
}
