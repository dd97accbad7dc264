package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv"
)

// run hands one batch from the first ranks of the job to the others.
func (j *job) run(ctx context.Context, r *rankwire.Rank, out io.Writer) error {
	c := r.World
	if need := j.prefill.TP + j.decode.TP; c.Size() != need {
		return fmt.Errorf("%d prefill and %d decode ranks need -n %d, and the job has %d; see --prefill-tp and --decode-tp",
			j.prefill.TP, j.decode.TP, need, c.Size())
	}
	var own report
	var err error
	if c.Rank() < j.prefill.TP {
		err = j.work(ctx, r, "prefill", j.prefill, c.Rank(), func(w *worker) error { return w.sendBatch(ctx, "decode", "batch", true) })
	} else {
		err = j.work(ctx, r, "decode", j.decode, c.Rank()-j.prefill.TP, func(w *worker) error { return w.decodeOnce(ctx, &own) })
	}
	if err != nil {
		return err
	}
	reports, err := collective.GatherValue(ctx, c, own, 0)
	if err != nil || c.Rank() != 0 {
		return err
	}
	return j.print(out, reports[j.prefill.TP:])
}

func (w *worker) decodeOnce(ctx context.Context, r *report) error {
	start := time.Now()
	for place, t := range w.receiveBatch("prefill", "batch", 0) {
		if _, err := w.await(ctx, t, place); err != nil {
			return err
		}
		r.add(t.Stats())
	}
	r.Seconds, r.Verified, r.Wire = time.Since(start).Seconds(), len(w.cache.memory), w.engine.Links()[0].Wire
	return w.verifyAndClear()
}

// A report is what decode ranks received and checked.
type report struct {
	Bytes    int     `json:"bytes"`
	Pieces   int     `json:"pieces"`
	Messages int     `json:"messages"`
	Verified int     `json:"verified_bytes"`
	Wire     string  `json:"wire"`
	Seconds  float64 `json:"seconds"` // computing the layers included
}

func (r *report) add(s kv.Stats) {
	r.Bytes, r.Pieces, r.Messages = r.Bytes+s.Bytes, r.Pieces+s.Pieces, r.Messages+s.Messages
}

func (j *job) print(out io.Writer, reports []report) error {
	all := report{Wire: reports[0].Wire}
	for _, r := range reports {
		all.add(kv.Stats{Bytes: r.Bytes, Pieces: r.Pieces, Messages: r.Messages})
		all.Verified, all.Seconds = all.Verified+r.Verified, max(all.Seconds, r.Seconds)
	}
	if j.json {
		return json.NewEncoder(out).Encode(all)
	}
	_, err := fmt.Fprintf(out, "%d x %d tokens: %v -> %v\n"+
		"moved %d bytes in %d pieces as %d messages (device %s, wire %s); %.1f ms with the prefill\n"+
		"verified all %d bytes of the decode caches\n",
		j.requests, j.tokens, j.prefill, j.decode, all.Bytes, all.Pieces, all.Messages, j.deviceKind, all.Wire, 1000*all.Seconds, all.Verified)
	return err
}
