package fault

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/internal/portable"
)

// Remote is the cause of a revocation as it travels, and as other ranks see it.
type Remote struct {
	Cause    *portable.Error `msgpack:"cause"`
	Mismatch *MismatchError  `msgpack:"mismatch"`
	Failed   *failedRank     `msgpack:"failed"`
}

type failedRank struct {
	Rank int    `msgpack:"rank"`
	Host string `msgpack:"host"`
}

// Export returns the form of err that travels.
func Export(err error) *Remote {
	if passedOn, is := err.(*Remote); is { //nolint:errorlint // a wrapped one has more text
		return passedOn
	}
	r := &Remote{Cause: portable.Encode(err)}
	r.Mismatch, _ = errors.AsType[*MismatchError](err)
	if failed, ok := errors.AsType[*RankFailedError](err); ok {
		r.Failed = &failedRank{failed.Rank, failed.Host}
	}
	return r
}

func (r *Remote) Error() string { return r.Cause.Text }

// Is leaves out the errors of contexts. The context that ended is another rank's, and a
// caller who took it for its own would repeat a call that can never succeed.
func (r *Remote) Is(target error) bool {
	return !errors.Is(target, context.Canceled) && !errors.Is(target, context.DeadlineExceeded) && r.Cause.Is(target)
}

func (r *Remote) Unwrap() (types []error) {
	if r.Mismatch != nil {
		types = append(types, r.Mismatch)
	}
	if r.Failed != nil {
		types = append(types, &RankFailedError{Rank: r.Failed.Rank, Host: r.Failed.Host, Cause: errors.New(r.Cause.Text)})
	}
	return types
}
