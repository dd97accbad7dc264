package kv_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/ranktest"
)

// One of two decode processes is stopped. The other has all its bytes, and must see
// its lease end and its Cancel work while the first is still stopped.
func TestFrozenSibling(t *testing.T) {
	t.Parallel()
	for frozen := 1; frozen <= 2; frozen++ {
		t.Run(fmt.Sprint(frozen), func(t *testing.T) {
			t.Parallel()
			prefill, decode := shapes(1, 2, 2)
			ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) (err error) {
				rank, name, shape := r.World.Rank(), "decode", decode
				if rank == 0 {
					name, shape = "prefill", prefill
				}
				c := newCache(shape, rank)
				e, err := kv.Open(ctx, r.World, kv.Config{Name: name, Shape: shape, Memory: [][]byte{c.memory}})
				if err != nil {
					return err
				}
				defer func() { err = errors.Join(err, r.World.Barrier(ctx), e.Close(ctx)) }()
				n := node{c, e}
				switch rank {
				case 0:
					n.Send(nil, plain(n.fill("expires", 16), "decode"))
					n.Send(nil, plain(n.fill("canceled", 16), "decode"))
					return nil
				case frozen:
					return freezeAndWake(ctx, r, n, 3-frozen)
				}
				return outlastFreeze(ctx, r, n, frozen)
			}, ranktest.Processes())
		})
	}
}

// freezeAndWake stops this process until its sibling has ended both requests.
func freezeAndWake(ctx context.Context, r *rankwire.Rank, n node, sibling int) error {
	if err := collective.Send(ctx, r.World, []int{os.Getpid()}, sibling, 0); err != nil {
		return err
	}
	if _, err := collective.Recv[int](ctx, r.World, nil, sibling, 0); err != nil {
		return err
	}
	for id, want := range map[string]error{"expires": kv.ErrExpired, "canceled": kv.ErrCanceled} {
		if err := wait(n.Receive(nil, plain(n.take(id, 16), "prefill"))); !errors.Is(err, want) {
			return fmt.Errorf("after waking: got %w, want %w", err, want)
		}
	}
	return nil
}

func outlastFreeze(ctx context.Context, r *rankwire.Rank, n node, sibling int) (err error) {
	pid := make([]int, 1)
	if _, err := collective.Recv(ctx, r.World, pid, sibling, 0); err != nil {
		return err
	}
	must(0, syscall.Kill(pid[0], syscall.SIGSTOP))
	defer func() {
		err = errors.Join(err, syscall.Kill(pid[0], syscall.SIGCONT), collective.Send[int](ctx, r.World, nil, sibling, 0))
	}()
	expires, canceled := n.Receive(nil, plain(n.take("expires", 16), "prefill")), n.Receive(nil, plain(n.take("canceled", 16), "prefill"))
	for n.Counters().Received.Bytes < 2*16*4*64 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	expires.Renew(100 * time.Millisecond)
	if err := wait(expires); !errors.Is(err, kv.ErrExpired) || errors.Is(err, kv.ErrInDoubt) {
		return fmt.Errorf("the lease: %w", err)
	}
	canceled.Cancel()
	if err := wait(canceled); !errors.Is(err, kv.ErrCanceled) || errors.Is(err, kv.ErrInDoubt) {
		return fmt.Errorf("after Cancel: %w", err)
	}
	return nil
}

// A job freezes with a request open and its link full. The other gives it up by
// heartbeats and gets its staging back, and the two link again once it wakes.
func TestFrozenJobIsLostAndReturns(t *testing.T) {
	t.Parallel()
	for frozen, name := range []string{"prefill", "decode"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) (err error) {
				rank, names := r.World.Rank(), []string{"prefill", "decode"}
				url := ""
				if rank != frozen {
					url = newPool(t).url
				}
				url = must(collective.BcastValue(ctx, r.World, url, 1-frozen))
				pid := must(collective.BcastValue(ctx, r.World, os.Getpid(), frozen))
				shape, _ := shapes(1, 1, 8)
				c := newCache(shape, 0)
				e, err := kv.Open(ctx, must(r.World.Split(ctx, rank, 0)), kv.Config{
					Name: names[rank], Shape: shape, Memory: [][]byte{c.memory}, StagingBytes: 8 << 10,
					Secret: secret, Network: rankwire.Options{NATS: url, HeartbeatTimeout: 1500 * time.Millisecond, JoinTimeout: patience},
				})
				if err != nil {
					return err
				}
				defer func() { err = errors.Join(err, r.World.Barrier(ctx), e.Close(ctx)) }()
				begin := func(id string) *kv.Transfer {
					if rank == 1 {
						return e.Receive(nil, plain(c.take(id, 100), "prefill"))
					}
					offer := e.Offer(plain(c.fill(id, 100), "decode"))
					_ = offer.Push(nil, kv.Part{}) // Wait reports it
					if id != "stuck" {
						offer.Finish()
					}
					return offer.Transfer
				}

				stuck := begin("stuck")
				if rank != frozen {
					eventually(t, "the first bytes", func() bool { return stuck.Stats().Bytes > 0 })
					must(0, syscall.Kill(pid, syscall.SIGSTOP))
					<-stuck.Done()
					eventually(t, "the staging", func() bool { return e.Counters().StagingInUse == 0 })
					must(0, syscall.Kill(pid, syscall.SIGCONT))
				}
				if err := wait(stuck); !errors.Is(err, kv.ErrPeerLost) {
					return fmt.Errorf("the open request: %w", err)
				}
				c = &cache{Shape: shape, contract: c.contract, memory: c.memory, want: bytes.Clone(c.memory), free: c.free}
				return errors.Join(r.World.Barrier(ctx), wait(begin("next")), c.verify())
			}, ranktest.Processes())
		})
	}
}
