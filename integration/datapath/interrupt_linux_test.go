package datapath

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

const copyBytes = 32 << 20

// A pair is two ranks of which rank 0 signals rank 1, while large messages go from
// one to the other.
type pair struct {
	*collective.Comm
	buf    []byte
	shared bool
	root   int
	victim int // its process
}

func (d pair) run(t *testing.T, body func(context.Context, *pair) error, options ...ranktest.Option) {
	ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) (err error) {
		d.Comm, d.buf = r.World, make([]byte, copyBytes)
		if d.shared {
			d.buf, err = collective.Alloc[byte](r.World, copyBytes)
		}
		pid := []int{os.Getpid()}
		if err := errors.Join(err, collective.Bcast(ctx, r.World, pid, 1)); err != nil {
			return err
		}
		d.victim = pid[0]
		return body(ctx, &d)
	}, append(options, ranktest.Processes())...)
}

// eachPair runs body for both directions and both kinds of buffer.
func eachPair(t *testing.T, body func(context.Context, *pair) error, options ...ranktest.Option) {
	for _, shared := range []bool{false, true} {
		for root, role := range []string{"receiver", "sender"} {
			t.Run(fmt.Sprint(role, " shared ", shared), func(t *testing.T) { pair{root: root, shared: shared}.run(t, body, options...) })
		}
	}
}

func (d *pair) signal(s syscall.Signal) { _ = syscall.Kill(d.victim, s) } // it may be gone

// stream copies until a call fails. On rank 0, interrupt runs during the fourth copy or a later one.
func (d *pair) stream(ctx context.Context, c *collective.Comm, interrupt func()) error {
	pattern(d.buf, d.Rank())
	for round := 0; ; round++ {
		if round == 3 && d.Rank() == 0 {
			time.AfterFunc(5*time.Millisecond+rand.N(5*time.Millisecond), interrupt)
		}
		if err := collective.Bcast(ctx, c, d.buf, d.root); err != nil {
			return err
		}
	}
}

// loseVictim signals rank 1, and expects rank 0 to go on without it.
func loseVictim(signal syscall.Signal) func(context.Context, *pair) error {
	return func(ctx context.Context, d *pair) error {
		err := d.stream(ctx, d.Comm, func() { d.signal(signal) })
		if failed, ok := errors.AsType[*collective.RankFailedError](err); !ok || failed.Rank != 1 {
			return fmt.Errorf("want the failure of rank 1, got %w", err)
		}
		pattern(d.buf, 9)
		d.signal(syscall.SIGCONT)
		_, err = d.Shrink(ctx)
		return errors.Join(err, checkPattern(d.buf, 9))
	}
}

func TestARankIsKilledInMidCopy(t *testing.T) {
	eachPair(t, loseVictim(syscall.SIGKILL), ranktest.Continue())
}

func TestARankStopsForGoodInMidCopy(t *testing.T) {
	pair{root: 1, shared: true}.run(t, loseVictim(syscall.SIGSTOP), ranktest.Continue(),
		ranktest.Configure(func(o *rankwire.Options) { o.HeartbeatTimeout = 4 * time.Second }))
}

func TestACallGivesUpOnARankStoppedInMidCopy(t *testing.T) {
	eachPair(t, func(ctx context.Context, d *pair) error {
		for range 4 {
			c, err := d.Dup(ctx)
			if err != nil {
				return err
			}
			brief, cancel := context.WithCancel(ctx)
			var rescue *time.Timer
			err = d.stream(brief, c, func() {
				d.signal(syscall.SIGSTOP)
				rescue = time.AfterFunc(20*time.Second, func() { d.signal(syscall.SIGCONT) })
				time.AfterFunc(10*time.Millisecond, cancel)
			})
			cancel()
			if !errors.Is(err, collective.ErrRevoked) {
				return fmt.Errorf("want a revocation, got %w", err)
			}
			clear(d.buf)
			if d.Rank() == 0 {
				if !rescue.Stop() {
					return errors.New("the cancelled call waited for the stopped rank")
				}
				d.signal(syscall.SIGCONT)
			}
			if err := d.Barrier(ctx); err != nil {
				return err
			}
			if bytes.Count(d.buf, []byte{0}) != len(d.buf) {
				return errors.New("the buffer changed after its call returned")
			}
		}
		return errors.Join(collective.Bcast(ctx, d.Comm, pattern(d.buf, d.Rank()), d.root), checkPattern(d.buf, d.root))
	})
}
