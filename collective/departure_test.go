package collective_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/shm"
)

// patiently runs a body with a context that turns a hang into an error.
func patiently(body func(ctx context.Context, c comm) error) func(context.Context, comm) error {
	return func(ctx context.Context, c comm) error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		return body(ctx, c)
	}
}

// gated is a link that delivers nothing while it is shut, and that can be broken.
type gated struct {
	transport.Transport
	shut   atomic.Bool
	breaks atomic.Int32 // a peer plus 1
	mutes  atomic.Int32 // likewise: frames to it are held back
}

func (g *gated) Traits() transport.Traits { return transport.TraitsOf(g.Transport) }

func (g *gated) Poll(sink transport.Sink) bool {
	if peer := g.breaks.Swap(0); peer > 0 {
		sink.Broken(int(peer-1), errors.New("cut by the test"))
	}
	return !g.shut.Load() && g.Transport.Poll(sink)
}

func (g *gated) Begin(to int, h *transport.Header, payload []byte) (int, bool) {
	if int(g.mutes.Load()) == to+1 {
		return 0, false
	}
	return g.Transport.Begin(to, h, payload)
}

// gate puts all of a rank's links behind g.
func (g *gated) gate(cfg *endpoint.Config) {
	for peer, link := range cfg.Routes {
		if link != nil {
			g.Transport, cfg.Routes[peer] = link, g
		}
	}
}

func TestAWildcardSkipsWhatADeadRankLeftUnfinished(t *testing.T) {
	for name, sizes := range map[string][]int{"offer": {1 << 20}, "half a frame": {512 << 10, 256 << 10, 512 << 10}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var door gated
			w := newWorld(t, "shm", 3, func(cfg *endpoint.Config) {
				if cfg.Rank == 0 {
					door.gate(cfg)
				}
			})
			var ready sync.WaitGroup
			ready.Add(3)
			dead := make(chan struct{})
			w.Run(patiently(func(ctx context.Context, world comm) error {
				c, err := world.DupTolerant(ctx)
				if c != nil && c.Rank() == 0 {
					door.shut.Store(true)
				}
				ready.Done()
				if err != nil {
					return err
				}
				ready.Wait()
				switch c.Rank() {
				case 2:
					for i, n := range sizes { // the queue takes half of the last
						collective.Isend(c, make([]byte, n), 0, (i+1)/len(sizes))
					}
					w.Kill(2)
					close(dead)
					return nil
				case 1:
					if _, err := collective.Recv(ctx, c, []byte{}, 0, 0); err != nil {
						return err
					}
					return collective.Send(ctx, c, []byte{7}, 0, 1)
				}
				<-dead
				r := collective.Irecv(c, make([]byte, 1<<20), collective.AnySource, 1)
				door.shut.Store(false)
				for range 2 { // the first may only open the queue
					_, _, _ = c.Iprobe(1, 0)
				}
				err = collective.Send(ctx, c, []byte{}, 1, 0)
				s, waitErr := r.Wait(ctx)
				return errors.Join(err, waitErr, same("source", []int{s.Source}, []int{1}))
			}))
		})
	}
}

func TestALinkThatOnlyItsEndsSeeBreakFailsEveryRank(t *testing.T) {
	for _, tolerant := range []bool{false, true} {
		t.Run(fmt.Sprint("tolerant ", tolerant), func(t *testing.T) {
			t.Parallel()
			var links [3]gated
			w := newWorld(t, "inproc", 3, func(cfg *endpoint.Config) { links[cfg.Rank].gate(cfg) })
			w.Run(patiently(func(ctx context.Context, c comm) (err error) {
				if tolerant {
					if c, err = c.DupTolerant(ctx); err != nil {
						return err
					}
				}
				if _, err := c.Agree(ctx, true); err != nil {
					return err
				}
				if c.Rank() != 1 {
					links[c.Rank()].breaks.Store(int32(2 - c.Rank() + 1))
					_, err := collective.Recv(ctx, c, []int{0}, 2-c.Rank(), 0)
					for len(c.Failed()) == 0 && ctx.Err() == nil { // the other end's word may come first
						time.Sleep(time.Millisecond)
					}
					if err := is(err, collective.ErrRankFailed); err != nil {
						return err
					}
				}
				before := is(c.Barrier(ctx), collective.ErrRankFailed)
				if c, err = c.Shrink(ctx); err != nil { // all three are alive
					return errors.Join(before, err)
				}
				return errors.Join(before, is(c.Barrier(ctx), collective.ErrRankFailed))
			}))
		})
	}
}

func TestCallsOnACommThatThePeerFreed(t *testing.T) {
	for name, call := range map[string]func(ctx context.Context, c comm) error{
		"Send": func(ctx context.Context, c comm) error {
			return errors.Join(is(collective.Send(ctx, c, make([]byte, 1<<20), 0, 0), collective.ErrClosed), c.Err())
		},
		"Recv": func(ctx context.Context, c comm) error {
			_, err := collective.Recv(ctx, c, []int{0}, 0, 0)
			return errors.Join(is(err, collective.ErrClosed), mentions(err, "rank 0", "freed"), c.Err())
		},
		"Barrier": func(ctx context.Context, c comm) error {
			err := c.Barrier(ctx)
			return errors.Join(is(err, collective.ErrMismatch), mentions(err, "called Free", "called Barrier"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var verdict error
			err := newWorld(t, "inproc", 2, nil).Try(patiently(func(ctx context.Context, world comm) error {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				if c.Rank() == 1 {
					verdict = call(ctx, c)
				}
				c.Free()
				return world.Barrier(ctx)
			}))
			if name == "Barrier" { // rank 0 hears of it as it closes
				err = is(err, collective.ErrMismatch)
			}
			if err := errors.Join(verdict, err); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestMessagesToAFreedCommReturnTheirCredit(t *testing.T) {
	newWorld(t, "inproc", 2, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 }).Run(patiently(func(ctx context.Context, world comm) error {
		for range 300 {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			if c.Rank() == 0 {
				c.Free()
			}
			if err = world.Barrier(ctx); err == nil && c.Rank() == 1 {
				err = collective.Send(ctx, c, make([]byte, 1000), 0, 0)
				c.Free()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func TestCloseEndsACallThatBeganAfterIt(t *testing.T) {
	var door gated
	w := newWorld(t, "inproc", 2, func(cfg *endpoint.Config) {
		if cfg.Rank == 1 {
			door.gate(cfg)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	door.shut.Store(true) // keeps rank 0 waiting in Close
	e, closed := w.Endpoints[0], make(chan error)
	if err := collective.Send(ctx, e.World(), []int{1}, 1, 0); err != nil {
		t.Fatal(err)
	}
	go whenBlocked(e, func() { closed <- e.Close(ctx) })
	_, first := collective.Recv(ctx, e.World(), []int{0}, collective.AnySource, 0)
	go whenBlocked(e, func() {
		w.Endpoints[1].World().Free()
		door.shut.Store(false)
		closed <- w.Endpoints[1].Close(ctx)
	})
	_, second := collective.Recv(ctx, e.World(), []int{0}, collective.AnySource, 0)
	if err := errors.Join(is(first, collective.ErrClosed), is(second, collective.ErrClosed), <-closed, <-closed); err != nil {
		t.Error(err)
	}
}

func TestManyPendingReceivesHideNoCycleOrMismatch(t *testing.T) {
	t.Parallel()
	newWorld(t, "inproc", 2, nil).Run(patiently(func(ctx context.Context, world comm) error {
		c, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		peer, buf := 1-c.Rank(), make([]byte, 1<<20)
		pending := fill(20_000, func(int) collective.Request { return collective.Irecv(c, []int{0}, peer, 1) })
		if err := collective.Send(ctx, c, buf, peer, 0); err != nil {
			return err
		}
		if _, err := collective.Recv(ctx, c, buf, peer, 0); err != nil {
			return err
		}
		if _, err := c.Agree(ctx, true); err != nil {
			return err
		}
		pending = append(pending, fill(20_000, func(int) collective.Request { return collective.Irecv(c, []int{0}, peer, 1) })...)
		return errors.Join(is(collective.Bcast(ctx, c, buf, peer), collective.ErrMismatch), is(collective.WaitAll(ctx, pending), collective.ErrMismatch))
	}))
}

// torn is shared memory whose lenders never wait for a reader.
type torn struct{ *shm.Transport }

func (t torn) Read(from int, l transport.Loan, off int, dst []byte) bool {
	clear(dst)
	return true
}

func (t torn) Return(from int) error {
	return errors.Join(t.Transport.Return(from), transport.ErrTorn)
}

func TestATornReadIsMadeAgain(t *testing.T) {
	newWorld(t, "shm", 2, func(cfg *endpoint.Config) {
		cfg.Routes[1-cfg.Rank] = torn{cfg.Routes[1-cfg.Rank].(*shm.Transport)}
	}).Run(func(ctx context.Context, c comm) error {
		const n = 100_000
		x, all := filled(n, 1), make([]int, 2*n)
		return errors.Join(collective.Allreduce(ctx, c, x, x, collective.Sum), collective.Allgather(ctx, c, all, x), same("sums", all, filled(2*n, 2)))
	})
}

func TestStrictModeSeesNoCycleInASlowMessage(t *testing.T) {
	t.Parallel()
	var slow gated
	slow.mutes.Store(1 + 1)
	time.AfterFunc(600*time.Millisecond, func() { slow.mutes.Store(0) })
	newWorld(t, "inproc", 3, func(cfg *endpoint.Config) {
		cfg.Strict = true
		if cfg.Rank == 2 {
			slow.gate(cfg)
		}
	}).Run(patiently(func(ctx context.Context, c comm) error {
		recv := func(from int) error {
			_, err := collective.Recv(ctx, c, []int{0}, from, 0)
			return err
		}
		switch c.Rank() {
		case 0:
			return errors.Join(collective.Send(ctx, c, []int{1}, 1, 0), collective.Send(ctx, c, []int{1}, 2, 0))
		case 1:
			return errors.Join(recv(2), recv(0))
		}
		_, err := collective.Sendrecv(ctx, c, []int{0}, 0, 0, []int{1}, 1, 0)
		return err
	}))
}
