package kv_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/partition/kvplan"
	"github.com/rankwire/rankwire/ranktest"
)

// Ranks 0 and 1 decode. Rank 2 is one half of a prefill group, and the others
// are its second half in turn: each serves a request, and is then killed in the
// middle of another, while a third, which needs only rank 2, is open.
func TestPrefillProcessesAreKilled(t *testing.T) {
	t.Parallel()
	for transport, victims := range map[string]int{"shm": 20, "tcp": 3} {
		t.Run(transport, func(t *testing.T) {
			if testing.Short() {
				victims = 2
			}
			prefill, decode := shapes(2, 2, 4)
			prefill.FirstRank, decode.FirstRank = 2, 0
			routes := must(kvplan.Derive(prefill, decode))
			var paths []kv.Path
			for i := range victims {
				path := slices.Clone(routes)
				path[1].From += i
				paths = append(paths, path)
			}
			paths = append(paths, routes[:1])
			ranktest.Run(t, 3+victims, func(ctx context.Context, r *rankwire.Rank) error {
				rank := r.World.Rank()
				c := newCache(prefill, min(max(rank, 2), 3))
				if rank < 2 {
					c = newCache(decode, rank)
				}
				e, err := kv.Open(ctx, r.World, c.config(paths...))
				if err != nil {
					return err
				}
				for i := range victims {
					if rank < 2 {
						err = errors.Join(err, decodeRound(node{c, e}, i, victims))
					} else if rank == 2 || rank == 3+i {
						err = errors.Join(err, prefillRound(ctx, node{c, e}, i, victims))
					}
				}
				return errors.Join(err, e.Close(ctx))
			}, ranktest.Processes(), ranktest.Continue(), ranktest.Transport(transport))
		})
	}
}

func onPath(r kv.Request, path int) kv.Request {
	r.Path = path
	return r
}

func prefillRound(ctx context.Context, n node, round, steadyPath int) error {
	defer func(free []int) { n.free = free }(n.free)
	if err := wait(n.Send(nil, onPath(n.fill(fmt.Sprint("served", round), 48), round))); err != nil {
		return err
	}
	doomed := n.Offer(onPath(n.fill(fmt.Sprint("doomed", round), 48), round))
	if err := doomed.Push(nil, kv.Part{Fields: n.Fields(0)}); n.rank == 1 && err == nil {
		for doomed.Stats().Bytes == 0 {
			time.Sleep(time.Millisecond)
		}
		ranktest.Kill(ctx)
	}
	bystander := n.Offer(onPath(n.fill(fmt.Sprint("bystander", round), 48), steadyPath))
	err := bystander.Push(nil, kv.Part{Fields: n.Fields(0)})
	if err := wait(doomed.Transfer); !errors.Is(err, kv.ErrPeerLost) {
		return fmt.Errorf("the other half of the prefill group got %w", err)
	}
	err = errors.Join(err, bystander.Push(nil, kv.Part{Fields: n.Fields(1)}))
	bystander.Finish()
	return errors.Join(err, wait(bystander.Transfer))
}

func decodeRound(n node, round, steadyPath int) error {
	defer func(free []int) { n.free = free }(n.free)
	var held atomic.Int64
	receive := func(name string, path int) (kv.Request, *kv.Transfer) {
		r := onPath(n.take(fmt.Sprint(name, round), 48), path)
		held.Add(1)
		r.Release = func(error) { held.Add(-1) }
		return r, n.Receive(nil, r)
	}
	_, served := receive("served", round)
	if err := wait(served); err != nil {
		return err
	}
	r, doomed := receive("doomed", round)
	if n.rank == 0 {
		if _, bystander := receive("bystander", steadyPath); wait(bystander) != nil {
			return wait(bystander)
		}
	}
	err := wait(doomed)
	if e, ok := errors.AsType[*kv.RequestError](err); !ok || e.Rank != 3+round || !errors.Is(err, collective.ErrRankFailed) {
		return fmt.Errorf("want the death of rank %d, got %w", 3+round, err)
	}
	if n := held.Load(); n != 0 {
		return fmt.Errorf("%d requests still hold blocks", n)
	}
	n.mark(r, blank)
	return n.verify()
}
