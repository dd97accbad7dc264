package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A run is one result as the command prints it.
type run struct {
	propagate.Result
	Seconds float64  `json:"seconds"`
	Kick    *float64 `json:"kick,omitempty"`

	requested float64 // the threshold before any budget raised it
}

// rankStats is one rank's use of the exchange, over all runs.
type rankStats struct {
	Steps           int64          `json:"steps"`
	Chunks          int64          `json:"chunks"`
	ExportSeconds   float64        `json:"export_seconds"`
	VoteSeconds     float64        `json:"vote_seconds"`
	TransferSeconds float64        `json:"transfer_seconds"`
	ConsumeSeconds  float64        `json:"consume_seconds"`
	Partners        []partnerStats `json:"partners"` // by rank
}

type partnerStats struct {
	RowsSent      int64 `json:"rows_sent"`
	RowsReceived  int64 `json:"rows_received"`
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
}

// A report prints a sweep's rows as they come, and everything else at the end.
type report struct {
	*settings
	out   io.Writer
	runs  []run
	ranks []rankStats
}

func newReport(s *settings, out io.Writer) *report { return &report{settings: s, out: out} }

func (r *report) add(result propagate.Result, kick, threshold float64, elapsed time.Duration) error {
	latest := run{Result: result, Seconds: elapsed.Seconds(), requested: threshold}
	if r.circuitFile == "" {
		latest.Kick = &kick
	}
	r.runs = append(r.runs, latest)
	if r.json || !r.many() {
		return nil
	}
	const row = "%10s %15s %10s %13s %12s %12s %8s\n"
	var text, lead, leadTitle string
	if len(r.kicks) > 1 {
		lead, leadTitle = fmt.Sprintf("%8.5f ", kick), "    kick "
	}
	if len(r.runs) == 1 {
		text = leadTitle + fmt.Sprintf(row, "threshold", "value", "change", "peak terms", "lost Σ|c|", "lost Σc²", "seconds")
	}
	change := "-"
	if n := len(r.runs) - 1; n%len(r.thresholds) > 0 {
		change = fmt.Sprintf("%+.2e", result.Value-r.runs[n-1].Value)
	}
	text += lead + fmt.Sprintf(row, fmt.Sprintf("%.3g", result.Threshold), fmt.Sprintf("%.10f", result.Value), change,
		humanize.Comma(result.PeakTerms), fmt.Sprintf("%.3g", result.Discarded.Abs), fmt.Sprintf("%.3g", result.Discarded.Squared),
		fmt.Sprintf("%.2f", latest.Seconds))
	_, err := io.WriteString(r.out, text)
	return err
}

// addStats is collective.
func (r *report) addStats(ctx context.Context, c *collective.Comm, mine exchange.Stats) error {
	all, err := collective.AllgatherValue(ctx, c, mine)
	if r.ranks == nil {
		r.ranks = make([]rankStats, c.Size())
		for i := range r.ranks {
			r.ranks[i].Partners = make([]partnerStats, c.Size())
		}
	}
	for rank, s := range all {
		sum := &r.ranks[rank]
		sum.Steps += s.Steps
		sum.Chunks += s.Chunks
		sum.ExportSeconds += s.Export.Seconds()
		sum.VoteSeconds += s.Vote.Seconds()
		sum.TransferSeconds += s.Transfer.Seconds()
		sum.ConsumeSeconds += s.Consume.Seconds()
		for _, p := range s.Partners {
			sum.Partners[p.Rank].add(partnerStats{p.RowsSent, p.RowsReceived, p.BytesSent, p.BytesReceived})
		}
	}
	return err
}

func (p *partnerStats) add(q partnerStats) {
	*p = partnerStats{p.RowsSent + q.RowsSent, p.RowsReceived + q.RowsReceived, p.BytesSent + q.BytesSent, p.BytesReceived + q.BytesReceived}
}

func (r *report) finish() error {
	if r.json {
		var object struct {
			*run
			Runs     []run       `json:"runs,omitempty"`
			Exchange []rankStats `json:"exchange,omitempty"`
		}
		if object.Exchange = r.ranks; r.many() {
			object.Runs = r.runs
		} else {
			object.run = &r.runs[0]
		}
		return json.NewEncoder(r.out).Encode(object)
	}
	var text strings.Builder
	if !r.many() {
		r.runs[0].describe(&text)
	}
	if r.stats {
		describeExchange(&text, r.ranks)
	}
	_, err := io.WriteString(r.out, text.String())
	return err
}

func (r run) describe(w *strings.Builder) {
	fmt.Fprintf(w, "value      %v\n", r.Value)
	fmt.Fprintf(w, "terms      %s at the peak, %s at the end\n", humanize.Comma(r.PeakTerms), humanize.Comma(r.FinalTerms))
	fmt.Fprintf(w, "discarded  Σ|c| = %.3g (bounds the error), Σc² = %.3g\n", r.Discarded.Abs, r.Discarded.Squared)
	if r.Threshold != r.requested {
		fmt.Fprintf(w, "threshold  raised to %.3g by the budget\n", r.Threshold)
	}
	if r.ResumedAt > 0 {
		fmt.Fprintf(w, "resumed    after %d operations\n", r.ResumedAt)
	}
	fmt.Fprintf(w, "seconds    %.3f\n", r.Seconds)
}

func describeExchange(w *strings.Builder, ranks []rankStats) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\nrank\tsteps\tchunks\trows sent\tsent\treceived\texport s\tvote s\ttransfer s\tconsume s\t\n")
	for rank, s := range ranks {
		var total partnerStats
		for _, p := range s.Partners {
			total.add(p)
		}
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\t%s\t%.3f\t%.3f\t%.3f\t%.3f\t\n", rank, s.Steps, s.Chunks,
			humanize.Comma(total.RowsSent), humanize.IBytes(uint64(total.BytesSent)), humanize.IBytes(uint64(total.BytesReceived)),
			s.ExportSeconds, s.VoteSeconds, s.TransferSeconds, s.ConsumeSeconds)
	}
	_ = table.Flush() // a strings.Builder does not fail
}
