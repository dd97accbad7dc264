package main

import (
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A progress draws a bar on rank 0 when the job's standard error is a terminal.
// Failing to draw it is no reason to end a run, so its errors are dropped.
type progress struct{ bar *progressbar.ProgressBar }

func newProgress(r *rankwire.Rank, total int) progress {
	if r.World.Rank() != 0 || !r.Terminal || total == 0 {
		return progress{}
	}
	return progress{progressbar.NewOptions(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetPredictTime(false), // the sum grows, so early gates say nothing of late ones
		progressbar.OptionSetElapsedTime(true), progressbar.OptionClearOnFinish())}
}

func (p progress) update(at propagate.Progress) {
	if p.bar != nil {
		p.bar.Describe(humanize.Comma(at.Terms) + " terms")
		_ = p.bar.Set(at.Done)
	}
}

func (p progress) finish() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
