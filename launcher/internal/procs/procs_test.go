package procs

import (
	"slices"
	"sync/atomic"
	"testing"
)

func TestEnvironment(t *testing.T) {
	inherited := []string{"KEPT=host", "REPLACED=host", "EMPTY=", "RANKWIRE_SECRET=outer"}
	command := Command{Env: []string{"REPLACED=command", "OWN=command"}}
	rank := Rank{Env: []string{"OWN=rank"}, Defaults: []string{"KEPT=default", "EMPTY=default", "UNSET=default"}}
	want := []string{"KEPT=host", "REPLACED=command", "OWN=rank", "EMPTY=default", "UNSET=default"}
	if got := environ(inherited, command, rank); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type lastExit struct{ Exit }

func (*lastExit) Output(int, Stream, []byte) {}
func (l *lastExit) Exited(exit Exit)         { l.Exit = exit }
func (*lastExit) Drained(int, []string)      {}

func TestOOMIsClaimedOnlyWithEvidence(t *testing.T) {
	for _, c := range []struct {
		signal string
		kills  int64 // that the cgroup counts meanwhile
		want   Exit
	}{
		{"KILL", 1, Exit{Code: 137, Signal: "SIGKILL", OOM: true}},
		{"KILL", 0, Exit{Code: 137, Signal: "SIGKILL"}},
		{"TERM", 1, Exit{Code: 143, Signal: "SIGTERM"}},
	} {
		var counter atomic.Int64
		var got lastExit
		spec := Spec{Commands: []Command{{Path: "/bin/sh", Args: []string{"sh", "-c", "kill -" + c.signal + " $$"}}}, Ranks: []Rank{{}}}
		start(spec, slices.Clone, nil, &got, func() int { return int(5 + counter.Add(c.kills)) }).Wait()
		if got.Exit != c.want {
			t.Errorf("got %+v, want %+v", got.Exit, c.want)
		}
	}
}
