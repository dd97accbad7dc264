package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func benchArena(trace string, args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"bench", "arena", "--trace", "-"}, args...))
	root.SetIn(strings.NewReader(trace))
	root.SetOut(&out)
	err := root.Execute()
	return out.String(), err
}

const smallTrace = "a 1 3000000\na 2 1000000\nf 1\na 3 500000\n"

func TestBenchArenaPrintsThePeaks(t *testing.T) {
	for _, args := range [][]string{{}, {"--device", "host"}, {"--capacity", "4194304"}, {"--held", "--whole-pages"}} {
		out, err := benchArena(smallTrace, append(args, "--json")...)
		var got map[string]float64
		if err != nil || json.Unmarshal([]byte(out), &got) != nil || got["peak_live"] != 4000000 || got["peak_reserved"] != 4<<20 {
			t.Errorf("%v: got %q, error %v", args, out, err)
		}
	}
	if out, err := benchArena(smallTrace); err != nil || !strings.Contains(out, "4194304 bytes, 1.049 times peak live") {
		t.Errorf("got %q, error %v", out, err)
	}
}

func TestBenchArenaExitsWith1OnlyWhenMemoryRunsOut(t *testing.T) {
	for _, c := range []struct {
		trace, flag, want string
		code              int
	}{
		{smallTrace, "--capacity=3900000", "line 2: arena: out of memory", 1},
		{smallTrace, "--capacity=1000", "line 1: arena: 3000000 bytes are too big", 1},
		{smallTrace, "--capacity=-1", "negative", 2},
		{smallTrace, "--device=tpu", "want ledger, host or cuda", 2},
		{smallTrace, "--trace=missing.gz", "missing.gz", 2},
		{"f 1", "--json", "not allocated", 2},
	} {
		out, err := benchArena(c.trace, c.flag)
		if err == nil || out != "" || exitCode(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, error %v", c.flag, out, err)
		}
	}
}
