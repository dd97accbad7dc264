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
		if s, p := &x.out[i].skeleton, &x.stats.Partners[route.Peer]; s.rows() > 0 {
			p.RowsSent += s.rows()
			p.BytesSent += x.bytesIn(s, 0, s.positions)
			moved = true
		}
	}
	for i, route := range step.Recvs {
		if s, p := &x.in[i], &x.stats.Partners[route.Peer]; s.rows() > 0 {
			p.RowsReceived += s.rows()
			p.BytesReceived += x.bytesIn(s, 0, s.positions)
			moved = true
		}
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
