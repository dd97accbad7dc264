// Package metrics exports a rank's counters to Prometheus.
//
// It is opt-in: no other package of rankwire imports the Prometheus client. Each
// function returns a collector that reads the counters when it is scraped, so
// nothing is added to any call. Register those that you want, with the rank as a
// label, and serve the registry as in any Go program:
//
//	registry := prometheus.NewRegistry()
//	labels := prometheus.Labels{"rank": strconv.Itoa(r.World.Rank())}
//	prometheus.WrapRegistererWith(labels, registry).MustRegister(
//		metrics.Collective(r.Stats), metrics.Arena(memory), metrics.Rings(pool))
//	http.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ring"
)

// Collective exports a rank's calls, bytes and times. Pass the Stats method of
// a Rank or an Endpoint.
func Collective(stats func() collective.Stats) prometheus.Collector {
	return newCollector("rankwire_", stats, collective.Stats{}, func(o output, s collective.Stats) {
		o.counter("calls_total", "Sends, receives and collectives started.", float64(s.Calls))
		o.counter("sent_bytes_total", "Bytes sent to other ranks.", float64(s.BytesSent))
		o.counter("received_bytes_total", "Bytes received from other ranks.", float64(s.BytesReceived))
		o.counter("call_seconds_total", "Time in calls; measured only under --stats or --trace.", s.InCalls.Seconds())
		o.counter("wait_seconds_total", "Time spent waiting for other ranks, waits under way included.", s.Waiting.Seconds())
		o.gauge("waiting_calls", "Calls that are waiting for other ranks now.", float64(s.WaitingCalls))
		o.gauge("longest_wait_seconds", "How long the oldest of those calls has waited.", s.LongestWait.Seconds())
	})
}

// Arena exports an arena's report. Register several with labels that differ.
func Arena(a *arena.Arena) prometheus.Collector {
	return newCollector("rankwire_arena_", a.Report, arena.Report{}, func(o output, r arena.Report) {
		o.gauge("budget_bytes", "The most that the arena may take from the device.", float64(r.Budget))
		usage(o, "", r.Usage)
		o.counter("driver_calls_total", "Calls that allocated, reserved, backed or released device memory.", float64(r.DriverCalls))
		o.counter("backed_bytes_total", "Bytes put behind address ranges.", float64(r.BytesBacked))
		o.counter("waits_total", "Times that a stream or the host was made to wait for a stream.", float64(r.Waits))
		o.counter("relocation_plans_total", "Relocations planned.", float64(r.Plans))
		o.counter("relocation_copies_total", "Copies made by relocation.", float64(r.Copies))
		o.counter("relocated_bytes_total", "Bytes moved by relocation.", float64(r.BytesRelocated))
		for name, p := range map[string]arena.PoolReport{"small": r.Small, "adaptive": r.Adaptive, "persistent": r.Persistent, "dedicated": r.Dedicated} {
			o := o.with("pool", name)
			usage(o, "pool_", p.Usage)
			o.gauge("pool_page_size_bytes", "Size of a new page; 0 where it follows the block.", float64(p.PageSize))
			o.gauge("pool_pages", "Pages held, outdated ones included.", float64(p.Pages))
			o.gauge("pool_outdated_pages", "Pages that serve nothing new.", float64(p.OutdatedPages))
		}
	})
}

func usage(o output, prefix string, u arena.Usage) {
	o.gauge(prefix+"live_bytes", "Bytes in blocks.", float64(u.Live))
	o.gauge(prefix+"peak_live_bytes", "The most bytes that have been in blocks.", float64(u.PeakLive))
	o.gauge(prefix+"reserved_bytes", "Bytes taken from the device.", float64(u.Reserved))
	o.gauge(prefix+"peak_reserved_bytes", "The most bytes that have been taken from the device.", float64(u.PeakReserved))
}

// Rings exports a pool's budgets and the counters of each ring that it has when
// it is scraped.
func Rings(p *ring.Pool) prometheus.Collector {
	return newCollector("rankwire_ring_", p.Report, ring.PoolReport{Rings: []ring.Report{{}}}, func(o output, p ring.PoolReport) {
		o.gauge("pinned_budget_bytes", "Budget of pinned host memory.", float64(p.PinnedBudget))
		o.gauge("pinned_bytes", "Pinned host memory held, staging included.", float64(p.PinnedBytes))
		o.gauge("staging_bytes", "Pinned host memory that stages pageable records.", float64(p.StagingBytes))
		o.gauge("resident_budget_bytes", "Budget for blocks that stay on the device, less evictions.", float64(p.ResidentBudget))
		o.gauge("resident_bytes", "Bytes of blocks that stay on the device.", float64(p.ResidentBytes))
		for _, r := range p.Rings {
			o := o.with("ring", r.Name)
			o.gauge("record_bytes", "Size of one block's state.", float64(r.RecordBytes))
			o.gauge("slots", "Device slots.", float64(r.Slots))
			o.gauge("resident_blocks", "Blocks that stay on the device.", float64(len(r.Resident)))
			for path, n := range map[string]int{"pinned": r.PinnedRecords, "staged": r.StagedRecords, "synchronous": r.SynchronousRecords, "file": r.FileRecords} {
				o.with("path", path).gauge("records", "Records off the device, by how they reach the device.", float64(n))
			}
			o.counter("stores_total", "Blocks stored.", float64(r.Stores))
			o.counter("fetches_total", "Blocks fetched.", float64(r.Fetches))
			o.counter("misses_total", "Fetches of a block that had not been copied ahead.", float64(r.Misses))
			o.counter("evictions_total", "Resident blocks evicted.", float64(r.Evictions))
			o.counter("uploaded_bytes_total", "Bytes copied from the host into slots.", float64(r.BytesUploaded))
			o.counter("written_back_bytes_total", "Bytes copied from slots back to the host.", float64(r.BytesWrittenBack))
			o.counter("stall_seconds_total", "Time that fetches waited for the copier threads.", r.Stalled.Seconds())
		}
	})
}
