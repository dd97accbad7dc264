package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankwire/rankwire/devicewire/kv"
)

// KV exports the counters of a KV-transfer engine. No label names a peer, so the
// number of series stays the same as peers come and go.
func KV(e *kv.Engine) prometheus.Collector {
	return newCollector("rankwire_kv_", e.Counters, kv.Counters{}, func(o output, c kv.Counters) {
		for direction, t := range map[string]kv.Traffic{"sent": c.Sent, "received": c.Received} {
			o := o.with("direction", direction)
			o.gauge("open_requests", "Requests that this rank has started, and that have not ended.", float64(t.Open))
			o.counter("bytes_total", "Bytes copied from or to the cache.", float64(t.Bytes))
			o.counter("request_seconds_total", "Time from start to end, summed over the requests that succeeded.", t.Time.Seconds())
			for outcome, n := range map[string]int64{"succeeded": t.Succeeded, "canceled": t.Canceled, "expired": t.Expired, "peer_lost": t.PeerLost, "failed": t.Failed} {
				o.with("outcome", outcome).counter("requests_total", "Requests that have ended.", float64(n))
			}
		}
		o.gauge("links", "Links that can carry bytes.", float64(c.Links))
		o.counter("links_opened_total", "Links that have connected.", float64(c.LinksOpened))
		o.counter("links_lost_total", "Links that have ended, for any reason.", float64(c.LinksLost))
		o.gauge("staging_budget_bytes", "The most memory that packed bytes may take.", float64(c.StagingBudget))
		o.gauge("staging_bytes", "Staging that links hold.", float64(c.StagingInUse))
		o.counter("staging_waits_total", "Times that a link had to wait for staging.", float64(c.StagingWaits))
	})
}
