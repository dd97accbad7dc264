package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
)

// maxCacheBytes bounds one rank's cache, which is also held in host memory.
const maxCacheBytes = 64 << 30

// A worker is one rank of a prefill or decode group.
type worker struct {
	*job
	cache  *cache
	engine *kv.Engine
	device device.Device // nil on the CPU
	stream device.Stream
	buffer device.Buffer // the cache on the device
}

// work opens an engine on one TP rank's cache, and calls body. It is collective.
func (j *job) work(ctx context.Context, r *rankwire.Rank, name string, s side, tpRank int, body func(*worker) error) (err error) {
	if size := s.Bytes(tpRank); size > maxCacheBytes {
		return fmt.Errorf("a rank's cache would have %d bytes; the limit is %d", size, maxCacheBytes)
	}
	w := &worker{job: j}
	w.cache, err = newCache(s, tpRank, j.tokens)
	if err != nil {
		return err
	}
	cfg := kv.Config{Name: name, Shape: s.Shape, Network: j.network, SecretFile: j.secretFile}
	if j.deviceKind == "cpu" {
		cfg.Memory = [][]byte{w.cache.memory}
	} else {
		w.device, err = openDevice(j.deviceKind, r)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, w.device.Close()) }()
		if err := w.prepareDevice(&cfg); err != nil {
			return err
		}
	}
	w.engine, err = kv.Open(ctx, r.World, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.engine.Close(ctx)) }()
	return body(w)
}

func openDevice(kind string, r *rankwire.Rank) (device.Device, error) {
	if kind == "host" {
		return host.New(host.Config{}), nil
	}
	return cuda.Open(r.Device)
}

func (w *worker) prepareDevice(cfg *kv.Config) (err error) {
	cfg.Wire, err = wires.Config(w.wire)
	if err != nil {
		return err
	}
	w.stream, err = w.device.NewStream()
	if err != nil {
		return err
	}
	w.buffer, err = w.device.Alloc(len(w.cache.memory))
	if err != nil {
		return err
	}
	cfg.Device, cfg.Buffers = w.device, []device.Buffer{w.buffer}
	return w.stream.Fill(w.buffer, unwritten)
}

// request puts the i-th request of a batch in one of the cache's places.
func (w *worker) request(peer, batch string, i, place int) kv.Request {
	id := fmt.Sprint(batch, "/", i)
	hash := fnv.New64a()
	hash.Write([]byte(id))
	w.cache.seeds[place] = hash.Sum64() | 1
	return kv.Request{ID: id, Peer: peer, Blocks: w.cache.blocks[place], Tokens: w.tokens, Checksum: w.checksum}
}

// metadata stands for what a prefill sends beside the cache: the first token, which
// here is the request's seed, and whether this batch is the job's last.
func metadata(seed uint64, last bool) []byte {
	return fmt.Appendf(binary.LittleEndian.AppendUint64(nil, seed), "last: %t", last)
}

// sendBatch computes a batch, and pushes each layer as soon as its computation is queued.
func (w *worker) sendBatch(ctx context.Context, peer, batch string, last bool) error {
	offers := make([]kv.Offer, w.requests)
	for i := range offers {
		offers[i] = w.engine.Offer(w.request(peer, batch, i, i))
	}
	for layer := range w.cache.Layers {
		offset, size := w.cache.compute(layer)
		if w.stream != nil {
			if err := w.stream.Upload(w.buffer.Slice(offset, size), w.cache.memory[offset:][:size]); err != nil {
				return err
			}
		}
		for _, o := range offers {
			if err := o.Push(w.stream, kv.Part{Fields: w.cache.Fields(layer)}); err != nil {
				return err
			}
		}
	}
	for i, o := range offers {
		if err := o.SetMetadata(metadata(w.cache.seeds[i], last)); err != nil {
			return err
		}
		o.Finish()
	}
	for _, o := range offers {
		if err := o.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// receiveBatch starts to receive a batch, into the cache's places from first on.
func (w *worker) receiveBatch(peer, batch string, first int) (transfers []*kv.Transfer) {
	for i := range w.requests {
		r := w.request(peer, batch, i, first+i)
		r.Cached = w.cache.cached
		transfers = append(transfers, w.engine.Receive(w.stream, r))
	}
	return transfers
}

// await waits for the request in a place, and reports whether its batch is the last.
func (w *worker) await(ctx context.Context, t *kv.Transfer, place int) (last bool, err error) {
	if err := t.Wait(ctx); err != nil {
		w.cache.seeds[place] = failed
		return false, err
	}
	for _, last := range []bool{false, true} {
		if string(t.Metadata()) == string(metadata(w.cache.seeds[place], last)) {
			return last, nil
		}
	}
	return false, fmt.Errorf("request %s has the wrong metadata %q", t.ID(), t.Metadata())
}

// verifyAndClear checks every byte of a decode cache, and empties it.
func (w *worker) verifyAndClear() error {
	if w.stream != nil {
		if err := errors.Join(w.stream.Download(w.cache.memory, w.buffer), w.stream.Fill(w.buffer, unwritten)); err != nil {
			return err
		}
	}
	defer w.cache.clear()
	return w.cache.verify()
}
