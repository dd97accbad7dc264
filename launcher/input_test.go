package launcher

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestARestartReplaysAPipe(t *testing.T) {
	t.Parallel()
	data := "first\n" + strings.Repeat("0123456789\n", 50000)
	var out bytes.Buffer
	_, err := Run(t.Context(), Config{
		Ranks: 1, MaxRestarts: 2, Stdin: io.MultiReader(strings.NewReader(data)), Stdout: &out,
		Program: "/bin/sh", Args: []string{"-c", `[ $RANKWIRE_RESTARTS = 2 ] && exec cat; read line; echo $line; exit 1`},
	})
	if err != nil || out.String() != "first\nfirst\n"+data {
		t.Errorf("got %d bytes, %.30q, and %v", out.Len(), &out, err)
	}
}

func TestAJobThatCannotReplayDoesNotRestart(t *testing.T) {
	t.Setenv("TMPDIR", "/no/such")
	var out, notices bytes.Buffer
	result, _ := Run(t.Context(), Config{
		Ranks: 1, MaxRestarts: 2, Stdin: strings.NewReader("data\n"), Stdout: &out, Stderr: &notices,
		Program: "/bin/sh", Args: []string{"-c", "cat; exit 3"},
	})
	if result.ExitCode != 3 || out.String() != "data\n" || !strings.Contains(notices.String(), "not restarting") {
		t.Errorf("got %+v, output %q and notices %q", result, &out, &notices)
	}
}
