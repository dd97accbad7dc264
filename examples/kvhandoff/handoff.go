package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
)

// maxCacheBytes bounds one rank's cache, which is also held in host memory.
const maxCacheBytes = 64 << 30

// A worker is one rank of the hand-off.
type worker struct {
	*job
	cache  cache
	engine *kv.Engine
	stream device.Stream // nil on the CPU
	buffer device.Buffer // the cache on the device
}

func (j *job) run(ctx context.Context, r *rankwire.Rank, out io.Writer) (err error) {
	c := r.World
	if need := j.prefill.TP + j.decode.TP; c.Size() != need {
		return fmt.Errorf("%d prefill and %d decode ranks need -n %d, and the job has %d; see --prefill-tp and --decode-tp",
			j.prefill.TP, j.decode.TP, need, c.Size())
	}
	decodes := c.Rank() >= j.decode.FirstRank
	w := &worker{job: j, cache: cache{side: j.prefill, rank: c.Rank(), tokens: j.tokens}}
	if decodes {
		w.cache.side, w.cache.rank = j.decode, c.Rank()-j.decode.FirstRank
	}
	if w.cache.contract, err = w.cache.Contract(w.cache.rank); err != nil {
		return err
	}
	size := w.cache.contract.Buffers[0]
	if size > maxCacheBytes {
		return fmt.Errorf("a rank's cache would have %d bytes; the limit is %d", size, maxCacheBytes)
	}
	w.cache.memory = bytes.Repeat([]byte{unwritten}, size)

	cfg := kv.Config{Paths: []kv.Path{j.routes}, Contract: w.cache.contract}
	if j.device == "cpu" {
		cfg.Memory = [][]byte{w.cache.memory}
	} else {
		if cfg.Device, err = openDevice(j.device, r); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, cfg.Device.Close()) }()
		if err := w.prepareDevice(&cfg); err != nil {
			return err
		}
	}
	if w.engine, err = kv.Open(ctx, c, cfg); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.engine.Close(ctx)) }()

	start := time.Now()
	var transfers []*kv.Transfer
	if decodes {
		transfers = w.receive()
	} else if transfers, err = w.prefillAndSend(); err != nil {
		return err
	}
	var own report
	for _, t := range transfers {
		if err := t.Wait(ctx); err != nil {
			return err
		}
		own.add(t.Stats())
	}
	own.Seconds = time.Since(start).Seconds()
	if !decodes {
		own = report{}
	} else if err := w.verify(&own); err != nil {
		return err
	}
	reports, err := collective.GatherValue(ctx, c, own, 0)
	if err != nil || c.Rank() != 0 {
		return err
	}
	return j.print(out, reports[j.decode.FirstRank:])
}

func openDevice(kind string, r *rankwire.Rank) (device.Device, error) {
	if kind == "host" {
		return host.New(host.Config{}), nil
	}
	return cuda.Open(r.Device)
}

func (w *worker) prepareDevice(cfg *kv.Config) (err error) {
	if cfg.Wire, err = wires.Config(w.wire); err != nil {
		return err
	}
	if w.stream, err = cfg.Device.NewStream(); err != nil {
		return err
	}
	if w.buffer, err = cfg.Device.Alloc(len(w.cache.memory)); err != nil {
		return err
	}
	cfg.Buffers = []device.Buffer{w.buffer}
	return w.stream.Fill(w.buffer, unwritten)
}

func (w *worker) request(i int) kv.Request {
	return kv.Request{ID: fmt.Sprint("request-", i), Manifest: w.cache.Manifest(w.cache.blocks[i], w.tokens), Checksum: w.checksum}
}

// prefillAndSend pushes each layer as soon as its computation is queued.
func (w *worker) prefillAndSend() ([]*kv.Transfer, error) {
	offers := make([]kv.Offer, w.requests)
	for i := range offers {
		offers[i] = w.engine.Offer(w.request(i))
	}
	for layer := range w.cache.Layers {
		offset, size := w.cache.compute(layer)
		if w.stream != nil {
			if err := w.stream.Upload(w.buffer.Slice(offset, size), w.cache.memory[offset:][:size]); err != nil {
				return nil, err
			}
		}
		for _, o := range offers {
			if err := o.Push(w.stream, kv.Part{Fields: w.cache.Fields(layer)}); err != nil {
				return nil, err
			}
		}
	}
	var transfers []*kv.Transfer
	for _, o := range offers {
		o.Finish()
		transfers = append(transfers, o.Transfer)
	}
	return transfers, nil
}

func (w *worker) receive() (transfers []*kv.Transfer) {
	for i := range w.requests {
		transfers = append(transfers, w.engine.Receive(w.stream, w.request(i)))
	}
	return transfers
}

func (w *worker) verify(r *report) error {
	if w.stream != nil {
		if err := w.stream.Download(w.cache.memory, w.buffer); err != nil {
			return err
		}
	}
	r.Verified, r.Wire = len(w.cache.memory), w.engine.Links()[0].Wire
	return w.cache.verify()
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
		j.requests, j.tokens, j.prefill, j.decode, all.Bytes, all.Pieces, all.Messages, j.device, all.Wire, 1000*all.Seconds, all.Verified)
	return err
}
