package launcher

import (
	"bytes"
	"io"
	"math/rand/v2"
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

func TestAReaderOfTheLastAttemptTakesNothingAway(t *testing.T) {
	t.Parallel()
	source, feed := io.Pipe()
	r := &recording{source: source, limit: maxReplay}
	defer r.close()
	stale := make(chan struct{})
	go func() {
		defer close(stale)
		_, _ = io.ReadFull(&replay{recording: r}, make([]byte, 4))
	}()
	_, _ = io.WriteString(feed, "ab")
	fresh, got := &replay{recording: r}, make([]byte, 2)
	if _, err := io.ReadFull(fresh, got); err != nil { // while the stale reader waits for the source
		t.Fatal(err)
	}
	_, _ = io.WriteString(feed, "cd")
	<-stale
	feed.Close()
	rest, err := io.ReadAll(fresh)
	if string(got)+string(rest) != "abcd" || err != nil {
		t.Errorf("got %q, %q and %v", got, rest, err)
	}
}

func TestInputPastTheLimitStillArrives(t *testing.T) {
	t.Parallel()
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	r := &recording{source: bytes.NewReader(data), limit: 1 << 20}
	defer r.close()
	got, err := io.ReadAll(&replay{recording: r})
	if err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	if err := r.incomplete(); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("a replay would be refused with %v", err)
	}
}
