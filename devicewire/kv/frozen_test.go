package kv_test

import (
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
