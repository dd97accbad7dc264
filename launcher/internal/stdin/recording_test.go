package stdin

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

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
