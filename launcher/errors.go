package launcher

import "fmt"

// A startError keeps a job from starting, with the exit code that a shell would give.
type startError struct {
	error
	code int
}

func (e startError) Unwrap() error { return e.error }
func (e startError) ExitCode() int { return e.code }

// usage marks an error in the job's description, for which the exit code is 2.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return startError{err, 2}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }
