package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/rankset"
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
	result := &Result{Failures: []Failure{}, interrupted: s.external != nil || s.signalled}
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
		// A job that continues outlives deaths, but not a rank's word that it went wrong.
		if result.Failures = append(result.Failures, failure); over || f.Kind == rendezvous.Errored || f.Rank >= 0 && s.coordinator.Stats(f.Rank) != nil {
			result.ExitCode = failures[0].Code
		}
	}
	for rank, r := range s.ranks {
		switch finished = finished || !listed[rank]; {
		case listed[rank] || r.exit.Skipped:
		case r.killed:
			result.Killed = append(result.Killed, rank)
		case r.stopped && r.exit.Code != 0:
			result.Stopped = append(result.Stopped, rank)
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

var verbs = map[rendezvous.Kind]string{
	rendezvous.Errored:  "returned an error",
	rendezvous.Panicked: "panicked",
	rendezvous.Aborted:  "aborted the job",
}

// headline names a failure in one line. It leaves a rank's own words to the summary.
func headline(f rendezvous.Failure) string {
	if f.Cause = firstLine(f.Cause); f.Rank != rendezvous.NoRank {
		f.Cause = cmp.Or(verbs[f.Kind], f.Cause)
	}
	return f.Error()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// A group is the ranks that failed in the same way.
type group struct {
	Failure
	ranks []int
	hosts []string
}

func (g *group) who() string {
	if len(g.hosts) > 1 {
		return fmt.Sprintf("%s on %d hosts", rankset.Name(g.ranks), len(g.hosts))
	}
	return rankset.Name(g.ranks) + " on " + g.Host
}

func (r *Result) groups() []*group {
	var groups []*group
	index := map[[2]string]*group{}
	core := firstLine(r.Failures[0].Cause) // without what wraps it, which differs between ranks
	core = core[strings.LastIndex(core, ": ")+1:]
	for _, f := range r.Failures {
		line := firstLine(f.Cause) // stacks differ
		if verb := verbs[rendezvous.Kind(f.Kind)]; f.KnockOn && verb != "" && strings.Contains(line, core) {
			line = verb + " because of it" // say each thing once
		}
		if f.KnockOn && f.Rank != rendezvous.NoRank {
			f.Cause = line
		}
		key := [2]string{f.Kind, line}
		if index[key] == nil {
			index[key] = &group{Failure: f}
			groups = append(groups, index[key])
		}
		g := index[key]
		if g.ranks = append(g.ranks, f.Rank); !slices.Contains(g.hosts, f.Host) {
			g.hosts = append(g.hosts, f.Host)
		}
	}
	return groups
}

// Summary explains the job's failures to a person, the first cause first. It is
// empty if there were none.
func (r *Result) Summary() string {
	if len(r.Failures) == 0 {
		return ""
	}
	var b strings.Builder
	if r.ExitCode == 0 {
		b.WriteString("the job finished, but lost ranks")
	} else {
		fmt.Fprintf(&b, "the job failed with exit code %d", r.ExitCode)
	}
	const mostGroups = 8
	groups := r.groups()
	for i, g := range groups[:min(len(groups), mostGroups)] {
		label, verb := "also", verbs[rendezvous.Kind(g.Kind)]
		if i == 0 {
			label = "first cause"
		}
		switch {
		case g.Rank == rendezvous.NoRank:
			fmt.Fprintf(&b, "\n%s: %s", label, g.Cause)
		case g.KnockOn:
			fmt.Fprintf(&b, "\nknock-on: %s: %s", g.who(), g.Cause)
		case verb != "": // on a line of its own, where an editor finds its file:line
			fmt.Fprintf(&b, "\n%s: %s %s:\n%s", label, g.who(), verb, strings.TrimSpace(g.Cause))
		default:
			fmt.Fprintf(&b, "\n%s: %s: %s", label, g.who(), g.Cause)
			if len(g.Stderr) > 0 {
				fmt.Fprintf(&b, "\n  last lines of rank %d's stderr:\n  | %s", g.Rank, strings.Join(g.Stderr, "\n  | "))
			}
		}
	}
	if len(groups) > mostGroups {
		var rest []int
		for _, g := range groups[mostGroups:] {
			rest = append(rest, g.ranks...)
		}
		fmt.Fprintf(&b, "\nfailed later: %s", rankset.Name(rest))
	}
	if len(r.Stopped) > 0 {
		fmt.Fprintf(&b, "\nstopped by the launcher: %s", rankset.Name(r.Stopped))
	}
	if len(r.Killed) > 0 {
		fmt.Fprintf(&b, "\nkilled by the launcher, for not stopping in time: %s", rankset.Name(r.Killed))
	}
	return b.String()
}
