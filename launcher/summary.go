package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

var verbs = map[rendezvous.Kind]string{
	rendezvous.Errored:  "returned an error",
	rendezvous.Panicked: "panicked",
	rendezvous.Aborted:  "aborted the job",
}

// headline names a failure in one line. It leaves a rank's own words to the summary.
func headline(f rendezvous.Failure) string {
	f.Cause = firstLine(f.Cause)
	if f.Rank != rendezvous.NoRank {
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
		g.ranks = append(g.ranks, f.Rank)
		if !slices.Contains(g.hosts, f.Host) {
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
