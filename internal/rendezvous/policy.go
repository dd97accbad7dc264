package rendezvous

import (
	"cmp"
	"time"
)

// Policy says how patient a job is. In each duration zero means the default,
// and a negative value never.
type Policy struct {
	Continue         bool          // a rank's failure does not end the job
	JoinTimeout      time.Duration // from the first rank's arrival to the last one's
	HeartbeatTimeout time.Duration // silence that makes a rank unresponsive
	StallWarning     time.Duration // wait in one call that earns a report
	StallTimeout     time.Duration // wait in one call that ends the job; never by default
}

const (
	defaultJoinTimeout      = 5 * time.Minute
	defaultHeartbeatTimeout = 30 * time.Second
	defaultStallWarning     = time.Minute
)

// WithDefaults fills in the zero durations.
func (p Policy) WithDefaults() Policy {
	p.JoinTimeout = cmp.Or(p.JoinTimeout, defaultJoinTimeout)
	p.HeartbeatTimeout = cmp.Or(p.HeartbeatTimeout, defaultHeartbeatTimeout)
	p.StallWarning = cmp.Or(p.StallWarning, defaultStallWarning)
	return p
}

// tickInterval is how often the limits are checked: eight times within the shortest.
func (p Policy) tickInterval() time.Duration {
	interval := time.Second
	for _, limit := range []time.Duration{p.JoinTimeout, p.HeartbeatTimeout, p.StallWarning, p.StallTimeout} {
		if limit > 0 {
			interval = min(interval, max(limit/8, 5*time.Millisecond))
		}
	}
	return interval
}
