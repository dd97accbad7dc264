package launcher

import (
	"slices"

	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Result says how a job ended.
type Result struct {
	ExitCode int `json:"exit_code"`
	Restarts int `json:"restarts"`

	// Failures has the first cause first. A job that continued can have some and
	// still succeed.
	Failures []Failure `json:"failures"`

	Stopped []int `json:"stopped,omitempty"` // ranks that ended when the launcher asked
	Killed  []int `json:"killed,omitempty"`  // ranks that it had to kill

	// Leftovers names, by rank, the processes that a successful rank left running
	// and that were killed after the grace period.
	Leftovers map[int][]string `json:"leftovers,omitempty"`

	Stats Stats `json:"stats,omitempty"` // with [Config.Stats]

	interrupted bool
	retry       bool
}

// Failure is one thing that went wrong.
type Failure struct {
	Rank int    `json:"rank"` // -1 for the job as a whole
	Host string `json:"host,omitempty"`

	// Kind is "error", "panic" or "abort" when the rank reported it; "exit",
	// "signal", "unresponsive" or "lost" when the launcher saw it; or "startup",
	// "stall", "timeout", "interrupt" or "output".
	Kind     string   `json:"kind"`
	Cause    string   `json:"cause"`
	ExitCode int      `json:"exit_code"`
	Signal   string   `json:"signal,omitempty"`
	KnockOn  bool     `json:"knock_on"`         // an earlier failure explains this one
	Stderr   []string `json:"stderr,omitempty"` // the rank's last lines
}

// Error is the error of a job that started and failed.
type Error struct{ Result *Result }

func (e *Error) Error() string { return e.Result.Summary() }

// ExitCode is the code that `rankwire run` exits with.
func (e *Error) ExitCode() int { return e.Result.ExitCode }

// reported reports whether the rank gave the cause in its own words.
func reported(kind rendezvous.Kind) bool {
	return kind == rendezvous.Errored || kind == rendezvous.Panicked || kind == rendezvous.Aborted
}

func (s *supervisor) result() *Result {
	failures, over := s.coordinator.Failures(0)
	if s.external != nil {
		failures, over = slices.Insert(failures, 0, *s.external), true
	}
	result := &Result{Failures: []Failure{}, Leftovers: map[int][]string{}, interrupted: s.external != nil || s.signalled}
	if len(failures) > 0 {
		first := rendezvous.FirstCause(failures)
		cause := failures[first]
		failures = slices.Insert(slices.Delete(failures, first, first+1), 0, cause)
	}
	listed, finished := map[int]bool{}, false
	for i, f := range failures {
		failure := Failure{Rank: f.Rank, Host: f.Host, Kind: string(f.Kind), Cause: f.Cause, ExitCode: f.Code}
		failure.KnockOn = i > 0 && (f.KnockOn || over && s.cfg.OnFailure == "abort" && f.Cause != failures[0].Cause)
		if f.Rank != rendezvous.NoRank {
			r := s.ranks[f.Rank]
			if i > 0 && r.stopped && f.KnockOn && !reported(f.Kind) && f.Kind != rendezvous.Unresponsive {
				continue
			}
			listed[f.Rank], failure.Stderr = true, s.tails[f.Rank].Lines()
			if f.Kind == rendezvous.Signaled {
				failure.Signal = r.exit.Signal
			}
		}
		result.Failures = append(result.Failures, failure)
		// A job that continues can succeed without ranks that died, but not with one that returned an error.
		if over || f.Kind == rendezvous.Errored || f.Rank >= 0 && s.coordinator.Stats(f.Rank) != nil {
			result.ExitCode = failures[0].Code
		}
	}
	for rank, r := range s.ranks {
		finished = finished || !listed[rank]
		switch {
		case listed[rank] || r.exit.Skipped:
		case r.killed:
			result.Killed = append(result.Killed, rank)
		case r.stopped && r.exit.Code != 0:
			result.Stopped = append(result.Stopped, rank)
		}
		if r.leftovers != nil {
			result.Leftovers[rank] = r.leftovers
		}
		if stats := s.coordinator.Stats(rank); stats != nil && s.cfg.Stats {
			result.Stats = append(result.Stats, newRankStats(rank, s.hosts[rank], stats))
		}
	}
	if !finished {
		result.ExitCode = failures[0].Code
	}
	result.retry = result.ExitCode != 0 && !result.interrupted
	return result
}
