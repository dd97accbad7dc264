package exchange

import "time"

// Stats is what one rank's exchange has done so far.
type Stats struct {
	Steps  int64 // calls of Run and Settle
	Vetoes int64
	Chunks int64 // in the steps that moved rows on this rank

	Export   time.Duration // in the Export callback
	Vote     time.Duration // on skeletons, reservations and votes, waits for slower ranks included
	Transfer time.Duration // posting and waiting for chunks
	Consume  time.Duration // in the Local and Consume callbacks

	Partners []PartnerStats // the ranks that rows went to or came from, in order
}

// PartnerStats counts the rows that crossed between this rank and another.
type PartnerStats struct {
	Rank                     int
	RowsSent, RowsReceived   int64
	BytesSent, BytesReceived int64 // the lengths of variable columns included
}

// Stats returns a copy of the statistics.
func (x *Exchange[B]) Stats() Stats {
	stats := x.stats
	stats.Partners = nil
	for rank, p := range x.stats.Partners {
		if p.RowsSent+p.RowsReceived > 0 {
			p.Rank = rank
			stats.Partners = append(stats.Partners, p)
		}
	}
	return stats
}

func (x *Exchange[B]) count(step *Step[B], chunks int) {
	moved := false
	for i, route := range step.Sends {
		rows := x.out[i].skeleton.rows()
		x.stats.Partners[route.Peer].RowsSent += rows
		x.stats.Partners[route.Peer].BytesSent += x.bytesIn(&x.out[i].skeleton, 0, step.buckets())
		moved = moved || rows > 0
	}
	for i, route := range step.Recvs {
		rows := x.in[i].rows()
		x.stats.Partners[route.Peer].RowsReceived += rows
		x.stats.Partners[route.Peer].BytesReceived += x.bytesIn(&x.in[i], 0, step.buckets())
		moved = moved || rows > 0
	}
	if moved {
		x.stats.Chunks += int64(chunks)
	}
}

// A stopwatch divides a step's time among its phases.
type stopwatch struct {
	origin time.Time
	last   time.Duration
}

func (x *Exchange[B]) startWatch() stopwatch { return stopwatch{x.origin, time.Since(x.origin)} }

// charge adds the time since the last charge to phase.
func (w *stopwatch) charge(phase *time.Duration) {
	now := time.Since(w.origin)
	*phase += now - w.last
	w.last = now
}
