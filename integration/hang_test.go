//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// unfinished lists a trace's open spans that have lasted a while, as "rank name".
func unfinished(file string) (spans []string, err error) {
	var trace struct {
		TraceEvents []struct {
			Name string
			Pid  int
			Dur  float64
			Args struct{ Unfinished bool }
		}
	}
	data, _ := os.ReadFile(file) // empty if it is not there yet
	err = json.Unmarshal(data, &trace)
	for _, e := range trace.TraceEvents {
		if e.Args.Unfinished && e.Dur > 200_000 {
			spans = append(spans, fmt.Sprint(e.Pid-1, " ", e.Name))
		}
	}
	return spans, err
}

func TestAKilledLauncherLeavesATraceOfTheHang(t *testing.T) {
	t.Parallel()
	file, want := filepath.Join(t.TempDir(), "trace.json"), []string{"0 Allreduce", "2 Allreduce"}
	p := run(t, "-n 3 --trace "+file, "block -victim 1")
	p.ready(3)
	eventually(func() bool { got, _ := unfinished(file); return slices.Equal(got, want) })
	kill(t, p.Process.Pid, syscall.SIGKILL)
	p.exitCode()
	if got, err := unfinished(file); err != nil || !slices.Equal(got, want) {
		t.Errorf("the trace has the unfinished spans %q, %v", got, err)
	}
}

func TestAListenerDoesNotHideTheStraggler(t *testing.T) {
	t.Parallel()
	run(t, "-n 3 --stats", "listen -victim 1 -pause 2s").exits(0, `straggler: rank 1 on`)
}
