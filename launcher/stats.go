package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

// Stats has an entry for each rank that finished.
type Stats []RankStats

// RankStats is where one rank's time went, from Join to Close. It leaves out the
// waits of goroutines that only receive in the background.
type RankStats struct {
	Rank          int           `json:"rank"`
	Host          string        `json:"host"`
	Elapsed       time.Duration `json:"elapsed_ns"`
	InCalls       time.Duration `json:"in_calls_ns"`
	Waiting       time.Duration `json:"waiting_ns"` // the part of InCalls spent waiting for peers
	Calls         int64         `json:"calls"`
	BytesSent     int64         `json:"bytes_sent"`
	BytesReceived int64         `json:"bytes_received"`
}

func newRankStats(rank int, host string, s *activity.Stats) RankStats {
	return RankStats{
		Rank: rank, Host: host, Elapsed: s.Elapsed, InCalls: s.InCalls - s.Listening, Waiting: s.Waiting - s.Listening,
		Calls: s.Calls, BytesSent: s.BytesSent, BytesReceived: s.BytesReceived,
	}
}

// Own is the time that the rank spent outside rankwire's calls.
func (r RankStats) Own() time.Duration { return max(0, r.Elapsed-r.InCalls) }

// Straggler returns the rank with the most time of its own, and by how much that
// exceeds the median of the others. ok is false when the excess is under a
// tenth of the job's time.
func (s Stats) Straggler() (rank RankStats, excess time.Duration, ok bool) {
	if len(s) < 2 {
		return rank, 0, false
	}
	sorted := slices.SortedFunc(slices.Values(s), func(a, b RankStats) int { return cmp.Compare(b.Own(), a.Own()) })
	rank, excess = sorted[0], sorted[0].Own()-sorted[1+(len(s)-1)/2].Own()
	return rank, excess, excess > rank.Elapsed/10 && excess > time.Millisecond
}

// String writes a table, and names the straggler.
func (s Stats) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "rank\thost\town s\tin calls s\twaiting s\tcalls\tsent MB\treceived MB\t")
	for _, r := range s {
		fmt.Fprintf(w, "%d\t%s\t%.3f\t%.3f\t%.3f\t%d\t%.3f\t%.3f\t\n", r.Rank, r.Host,
			r.Own().Seconds(), r.InCalls.Seconds(), r.Waiting.Seconds(), r.Calls, float64(r.BytesSent)/1e6, float64(r.BytesReceived)/1e6)
	}
	w.Flush()
	if r, excess, ok := s.Straggler(); ok {
		fmt.Fprintf(&b, "straggler: rank %d on %s, with %.3f s more of its own than the median of the others", r.Rank, r.Host, excess.Seconds())
	} else {
		b.WriteString("no straggler")
	}
	return b.String()
}
