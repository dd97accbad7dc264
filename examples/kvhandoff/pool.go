package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv"
)

// This file runs a prefill or a decode group as a job of its own. A real service
// has a router that tells both groups of each request. Here a prefill job connects
// to the decode job, which sees the new link, and both then count batches from 0.

func batchName(prefill string, n int) string { return fmt.Sprint(prefill, "/", n) }

func (j *job) runPrefill(ctx context.Context, r *rankwire.Rank) error {
	return j.work(ctx, r, j.name, j.prefill, r.World.Rank(), func(w *worker) error {
		if err := w.engine.ConnectTo(ctx, j.decodeName); err != nil {
			return err
		}
		for n := 0; j.batches == 0 || n < j.batches; n++ {
			if err := w.sendBatch(ctx, j.decodeName, batchName(w.engine.Address(), n), n+1 == j.batches); err != nil {
				return err
			}
		}
		return nil
	})
}

// A source is a prefill job as the decode job sees it.
type source struct {
	Event   string `json:"event"` // "serving", "finished" or "lost"
	Address string `json:"address"`
	Served  int    `json:"served"` // requests, each with every byte verified
	Failed  int    `json:"failed"`
	Cause   string `json:"cause,omitempty"`

	// On the first decode rank, after the event.
	HeapBytes  uint64 `json:"heap_bytes"`
	Goroutines int    `json:"goroutines"`

	batches int
}

// A decoder takes a batch from each prefill job in every round.
type decoder struct {
	*worker
	comm    *collective.Comm
	out     io.Writer
	sources []*source
	seen    map[string]bool // the addresses that are linked and have been sources
	ended   int
}

func (j *job) runDecode(ctx context.Context, r *rankwire.Rank, out io.Writer) error {
	return j.work(ctx, r, j.name, j.decode, r.World.Rank(), func(w *worker) error {
		d := &decoder{worker: w, comm: r.World, out: out}
		for j.jobs == 0 || d.ended < j.jobs {
			if err := d.admit(ctx); err != nil {
				return err
			}
			if len(d.sources) == 0 {
				time.Sleep(10 * time.Millisecond)
			} else if err := d.round(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// admit adds the prefill jobs that have linked with the first rank. It is collective.
func (d *decoder) admit(ctx context.Context) error {
	var linked []string
	for _, l := range d.engine.Links() {
		linked = append(linked, l.Group)
	}
	linked, err := collective.BcastValue(ctx, d.comm, linked, 0)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, s := range d.sources {
		seen[s.Address] = true
	}
	for _, address := range linked {
		if !d.seen[address] && !seen[address] && len(d.sources) < maxSources {
			d.sources = append(d.sources, &source{Address: address})
			seen[address] = true
		}
		seen[address] = seen[address] || d.seen[address]
	}
	d.seen = seen
	return nil
}

// round receives and verifies one batch of each source. It needs no collective,
// because a request has the same outcome on all decode ranks.
func (d *decoder) round(ctx context.Context) error {
	batches := make([][]*kv.Transfer, len(d.sources))
	for i, s := range d.sources {
		batches[i] = d.receiveBatch(s.Address, batchName(s.Address, s.batches), i*d.requests)
		s.batches++
	}
	for i, s := range d.sources {
		if err := d.awaitBatch(ctx, s, batches[i], i*d.requests); err != nil {
			return err
		}
	}
	if err := d.verifyAndClear(); err != nil {
		return err
	}
	for _, s := range d.sources {
		if s.Event != "serving" {
			d.ended++
		} else if s.batches > 1 {
			continue
		}
		if err := d.report(s); err != nil {
			return err
		}
	}
	d.sources = slices.DeleteFunc(d.sources, func(s *source) bool { return s.Event != "serving" })
	return nil
}

func (d *decoder) awaitBatch(ctx context.Context, s *source, batch []*kv.Transfer, first int) error {
	s.Event = "serving"
	for i, t := range batch {
		last, err := d.await(ctx, t, first+i)
		switch {
		case errors.Is(err, kv.ErrPeerLost), errors.Is(err, kv.ErrClosed):
			s.Event, s.Cause = "lost", err.Error()
			s.Failed++
		case err != nil:
			return err
		case last && s.Failed == 0:
			s.Event = "finished"
			s.Served++
		default:
			s.Served++
		}
	}
	return nil
}

func (d *decoder) report(s *source) error {
	if d.comm.Rank() > 0 {
		return nil
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	s.HeapBytes, s.Goroutines = memory.HeapAlloc, runtime.NumGoroutine()
	if d.json {
		return json.NewEncoder(d.out).Encode(s)
	}
	_, err := fmt.Fprintf(d.out, "%s %s: %d requests verified, %d failed; heap %d KiB, %d goroutines\n",
		s.Event, s.Address, s.Served, s.Failed, s.HeapBytes>>10, s.Goroutines)
	if err == nil && s.Cause != "" {
		_, err = fmt.Fprintln(d.out, " ", s.Cause)
	}
	return err
}
