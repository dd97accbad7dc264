package procs

import (
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/jobenv"
)

// Spec describes the ranks to run on one host.
type Spec struct {
	Commands []Command     `msgpack:"commands"`
	Ranks    []Rank        `msgpack:"ranks"`
	Reader   int           `msgpack:"reader"` // the rank that gets the job's standard input
	Grace    time.Duration `msgpack:"grace"`  // for what a successful rank leaves running

	// Slurm says that this process is in a job step, so Slurm too may signal the
	// ranks. If the launcher is lost, they get SIGTERM and have SignalGrace to end.
	Slurm       bool          `msgpack:"slurm"`
	SignalGrace time.Duration `msgpack:"signalGrace"`
}

// Command is what the ranks of one program have in common.
type Command struct {
	Path string   `msgpack:"path"`
	Args []string `msgpack:"args"` // starting with the program's name
	Env  []string `msgpack:"env"`  // added to this process's own
	Dir  string   `msgpack:"dir"`
}

// Rank is one process to start.
type Rank struct {
	Rank     int      `msgpack:"rank"`
	Command  int      `msgpack:"command"`  // an index into Spec.Commands
	Env      []string `msgpack:"env"`      // added to its command's
	Defaults []string `msgpack:"defaults"` // for variables that would otherwise be unset or empty
	CPUs     []int    `msgpack:"cpus"`     // nil when it is not bound
	NUMA     int      `msgpack:"numa"`     // with CPUs, the node that its memory prefers; negative for none
}

// Reads reports whether the rank that gets the job's standard input is among the ranks.
func (s Spec) Reads() bool {
	return slices.ContainsFunc(s.Ranks, func(r Rank) bool { return r.Rank == s.Reader })
}

// environ lays a rank's variables over those that it inherits from its host.
func environ(inherited []string, c Command, r Rank) []string {
	env := slices.Concat(jobenv.Scrub(inherited), c.Env, r.Env)
	for _, entry := range r.Defaults {
		name, _, _ := strings.Cut(entry, "=")
		if value, _ := Lookup(env, name); value == "" {
			env = append(env, entry)
		}
	}
	return lastWins(env)
}

// Lookup returns the last value that env gives to a variable.
func Lookup(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// lastWins drops all but the last entry for each name, since programs differ in which they read.
func lastWins(env []string) []string {
	seen := make(map[string]bool, len(env))
	slices.Reverse(env)
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		again := seen[name]
		seen[name] = true
		return again
	})
	slices.Reverse(env)
	return env
}
