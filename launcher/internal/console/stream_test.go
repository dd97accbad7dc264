package console

import (
	"bytes"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// A yielder lets other goroutines queue up behind each write.
type yielder struct{ text bytes.Buffer }

func (y *yielder) Write(p []byte) (int, error) {
	runtime.Gosched()
	return y.text.Write(p)
}

func TestALastUnfinishedLineJoinsNoOther(t *testing.T) {
	const ranks = 500
	for range 20 {
		var out yielder
		o, err := New(Config{Stdout: &out})
		if err != nil {
			t.Fatal(err)
		}
		if err := o.Open(ranks); err != nil {
			t.Fatal(err)
		}
		var all sync.WaitGroup
		for rank := range ranks {
			all.Go(func() {
				o.Write(rank, procs.Stdout, []byte("line\nline"))
				o.Finish(rank)
			})
		}
		all.Wait()
		o.Close(t.Context())
		if got := out.text.String(); got+"\n" != strings.Repeat("line\n", 2*ranks) {
			t.Fatalf("%d lines ran together", strings.Count(got, "lineline"))
		}
	}
}
