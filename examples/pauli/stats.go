package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/exchange"
)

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
