package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A progress draws a bar on rank 0 when the job's standard error is a terminal.
// Failing to draw it is no reason to end a run, so its errors are dropped.
type progress struct {
	bar   *progressbar.ProgressBar
	start time.Time
	shown bool
}

// quietTime spares short runs, and the table of a sweep of them, the bar.
const quietTime = 500 * time.Millisecond

func newProgress(r *rankwire.Rank, total int) *progress {
	if r.World.Rank() != 0 || !r.Terminal || total == 0 {
		return &progress{}
	}
	return &progress{start: time.Now(), bar: progressbar.NewOptions(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetPredictTime(false), // the sum grows, so early gates say nothing of late ones
		progressbar.OptionSetElapsedTime(false))}
}

func (p *progress) update(at propagate.Progress) {
	if elapsed := time.Since(p.start); p.bar != nil && elapsed > quietTime {
		p.shown = true
		p.bar.Describe(fmt.Sprintf("%v, %s terms", elapsed.Round(time.Second), humanize.Comma(at.Terms)))
		_ = p.bar.Set(at.Done)
	}
}

// finish ends the bar's line, which the launcher would hold back past the result.
func (p *progress) finish() {
	if p.shown {
		fmt.Fprintln(os.Stderr)
		p.shown = false
	}
}
