//go:build fakenccl

// These tests need testdata/fake.c as libnccl.so.2, and the emulated CUDA
// driver with four GPUs, on the loader's path. .ci/steps/wire.sh builds both.

package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wiretest"
	"github.com/rankwire/rankwire/ranktest"
)

const faultVariable = "FAKE_NCCL_FAULT"

// fake calls one of the stand-in's own functions.
func fake(name string) int {
	library, err := purego.Dlopen(defaultLibrary, purego.RTLD_NOW)
	if err != nil {
		panic(err)
	}
	var f func() int32
	purego.RegisterLibFunc(&f, library, "fake"+name)
	return int(f())
}

// audit fails the test if it breaks a rule of NCCL or leaves a communicator.
func audit(t *testing.T) {
	live, misuses := fake("Live"), fake("Misuses")
	t.Setenv(faultVariable, "")
	t.Cleanup(func() {
		if fake("Live") != live || fake("Misuses") != misuses {
			t.Errorf("%d communicators were left, and %d calls broke a rule", fake("Live")-live, fake("Misuses")-misuses)
		}
	})
}

func ownGPU(rank int) (device.Device, error) {
	return cuda.Open(rank)
}

type member struct {
	*devicewire.Group
	ctx      context.Context
	stream   device.Stream
	src, dst device.Buffer
}

func join(ctx context.Context, c *collective.Comm, cfg devicewire.Config, body func(m member) error) error {
	dev, err := ownGPU(c.Rank())
	if err != nil {
		return err
	}
	defer dev.Close()
	g, err := devicewire.Open(ctx, c, dev, cfg)
	if err != nil {
		return err
	}
	s, _ := dev.NewStream()
	b, _ := dev.Alloc(2 << 20)
	return errors.Join(body(member{g, ctx, s, b.Slice(0, 1<<20), b.Slice(1<<20, 1<<20)}), s.Sync(ctx), g.Close(ctx))
}

func only(d devicewire.Driver) devicewire.Config {
	return devicewire.Config{Drivers: []devicewire.Driver{d}}
}

func onThree(t *testing.T, cfg devicewire.Config, body func(m member) error) {
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error { return join(ctx, c, cfg, body) })
}

func (m member) ring() error {
	return m.Transfer(m.ctx, m.stream,
		[]devicewire.Message{{Peer: (m.Rank() + 1) % m.Size(), Buffer: m.src}},
		[]devicewire.Message{{Peer: (m.Rank() + m.Size() - 1) % m.Size(), Buffer: m.dst}})
}

func (m member) sum() error {
	return devicewire.Allreduce[float32](m.ctx, m.Group, m.stream, m.dst, m.src, collective.Sum)
}

func (m member) sumAndSync() error { return cmp.Or(m.sum(), m.Sync(m.ctx, m.stream)) }

func TestConformsOnTheFake(t *testing.T) {
	for name, tc := range map[string]struct{ blocking, library string }{
		"non-blocking": {"0", ""}, "blocking": {"1", ""}, "old": {"0", "libnccl-old.so"}, "concurrent": {"0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			audit(t)
			t.Setenv("NCCL_COMM_BLOCKING", tc.blocking)
			wiretest.Run(t, wiretest.Fixture{Driver: Driver{Library: tc.library}, Device: ownGPU, Ranks: []int{1, 2, 4}, Concurrent: name == "concurrent"})
		})
	}
}

func TestOnlyAgreedCollectivesEnterNCCL(t *testing.T) {
	audit(t)
	launches, collectives := fake("Launches"), fake("Collectives")
	onThree(t, only(Driver{}), func(m member) error {
		b := m.src.Slice(0, 8+8*(m.Rank()/2))
		if err := devicewire.Allreduce[int64](m.ctx, m.Group, m.stream, b, b, collective.Sum); !errors.Is(err, collective.ErrMismatch) {
			return fmt.Errorf("unequal counts gave: %w", err)
		}
		return devicewire.Allreduce[collective.BFloat16](m.ctx, m.Group, m.stream, m.src, m.src, collective.Sum)
	})
	if fake("Launches") != launches+3 || fake("Collectives") != collectives+3 {
		t.Errorf("NCCL got %d launches, of which %d were collectives; want 3 and 3", fake("Launches")-launches, fake("Collectives")-collectives)
	}
}

func TestPollsStayOutOfALaunch(t *testing.T) {
	audit(t)
	t.Setenv(faultVariable, "slow-group:0")
	onThree(t, only(Driver{}), func(m member) (err error) {
		var done atomic.Bool
		var poller sync.WaitGroup
		poller.Go(func() { eventually(func() bool { return done.Load() || m.Err() != nil }) })
		for i := 0; i < 10 && err == nil; i++ {
			err = m.ring()
		}
		done.Store(true)
		poller.Wait()
		return err
	})
}

func TestAPairThatCannotConnectMovesToTheNextWire(t *testing.T) {
	audit(t)
	t.Setenv(faultVariable, "launch-error:1")
	cfg := devicewire.Config{Drivers: []devicewire.Driver{Driver{}, devicewire.Staged{}}, Concurrent: true}
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		return join(ctx, c, cfg, func(m member) error {
			if m.Choice().Wire != "staged" {
				return fmt.Errorf("the choice is %v", m.Choice())
			}
			return errors.Join(m.ring(), m.Sync(m.ctx, m.stream))
		})
	})
}

func TestNoRankEntersInitUnlessAllCan(t *testing.T) {
	audit(t)
	inits := fake("Inits")
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		d := Driver{Library: []string{"", "libnccl-absent.so"}[c.Rank()/2]}
		return mentions(join(ctx, c, only(d), nil), "rank 2", "libnccl-absent.so")
	})
	if fake("Inits") != inits {
		t.Error("a rank entered init")
	}
}

func TestAFailedInitMovesAllRanksToTheNextWire(t *testing.T) {
	for fault, rank := range map[string]int{"init-error:1": 1, "id-error:0": 0} {
		audit(t)
		t.Setenv(faultVariable, fault)
		onThree(t, devicewire.Config{Drivers: []devicewire.Driver{Driver{}, devicewire.Staged{}}}, func(m member) error {
			choice := m.Choice()
			if choice.Wire != "staged" || choice.Refusals[0].Rank != rank {
				return fmt.Errorf("the choice is %v", choice)
			}
			return errors.Join(mentions(errors.New(choice.String()), "NCCL error 2", "fake detail"), m.sum(), m.Sync(m.ctx, m.stream))
		})
	}
}

func eventually(condition func() bool) {
	for !condition() {
		time.Sleep(time.Millisecond)
	}
}

func TestAStuckInitIsAborted(t *testing.T) {
	audit(t)
	live := fake("Live")
	t.Setenv(faultVariable, "init-hang:1")
	cfg := only(Driver{})
	cfg.OpenTimeout = 300 * time.Millisecond
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		return mentions(join(ctx, c, cfg, nil), "timed out")
	})
	eventually(func() bool { return fake("Live") == live })
}

func TestAFailedLaunchEndsEveryRanksCall(t *testing.T) {
	for _, tc := range []struct {
		fault, text, blocking string
		timeout               time.Duration
	}{
		{"launch-error:1", "remote process exited", "0", 0},
		{"send-error:1", "ncclSend", "0", 0},
		{"launch-hang:1", "timed out", "0", 300 * time.Millisecond},
		{"kernel-hang:1", "timed out", "0", 300 * time.Millisecond},
		{"launch-hang:1", "timed out", "1", 300 * time.Millisecond},
	} {
		t.Run(tc.fault, func(t *testing.T) {
			audit(t)
			t.Setenv(faultVariable, tc.fault)
			t.Setenv("NCCL_COMM_BLOCKING", tc.blocking)
			cfg := only(Driver{})
			cfg.Timeout = tc.timeout
			onThree(t, cfg, func(m member) error {
				return mentions(errors.Join(m.ring(), m.sum(), m.Sync(m.ctx, m.stream)), "the nccl wire failed", tc.text)
			})
		})
	}
}

// stalled is a stream whose kernel waits for a peer until NCCL is aborted.
type stalled struct {
	device.Stream
	aborts int
}

func (s stalled) Sync(context.Context) error {
	eventually(func() bool { return fake("Aborts") >= s.aborts })
	return nil
}

func TestAnAsyncErrorFreesStreamsThatWait(t *testing.T) {
	audit(t)
	aborts := fake("Aborts")
	onThree(t, only(Driver{}), func(m member) error {
		err := errors.Join(m.sum(), m.Comm().Barrier(m.ctx))
		if m.Rank() == 1 {
			// This rank makes no call, so only its watcher can notice.
			err = errors.Join(err, os.Setenv(faultVariable, "async-error:1"), stalled{aborts: aborts + 3}.Sync(m.ctx))
		}
		return errors.Join(err, mentions(m.Sync(m.ctx, stalled{m.stream, aborts + 3}), "remote process exited"))
	})
}

func TestTheWatchdogReportsAnAbortThatHangs(t *testing.T) {
	audit(t)
	t.Setenv(faultVariable, "abort-hang:1")
	var reported atomic.Bool
	d := Driver{AbortTimeout: 100 * time.Millisecond, OnStuck: func(err error) {
		if mentions(err, "ncclCommAbort has not returned", "enough") == nil {
			reported.Store(true)
		}
		fake("Release")
	}}
	onThree(t, only(d), func(m member) error {
		m.Abort(errors.New("enough"))
		return nil
	})
	if !reported.Load() {
		t.Error("the watchdog did not report the cause")
	}
}

func TestTheWatchdogEndsTheProcessByDefault(t *testing.T) {
	t.Setenv(faultVariable, "abort-hang:0")
	err := ranktest.Try(t, 1, func(ctx context.Context, r *rankwire.Rank) error {
		return join(ctx, r.World, only(Driver{AbortTimeout: 100 * time.Millisecond}), func(m member) error {
			m.Abort(errors.New("enough"))
			return nil
		})
	}, ranktest.Processes())
	if err := mentions(err, fmt.Sprint(exitStuck)); err != nil {
		t.Error(err)
	}
}

func TestAPeerKilledInsideNCCLGivesAnError(t *testing.T) {
	for _, fault := range []string{"launch-die:2", "init-die:2"} {
		t.Run(fault, func(t *testing.T) {
			t.Setenv(faultVariable, fault)
			ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
				err := join(ctx, r.World, only(Driver{}), member.sumAndSync)
				if failed, ok := errors.AsType[*collective.RankFailedError](err); !ok || failed.Rank != 2 {
					return fmt.Errorf("the error does not name the dead rank: %w", err)
				}
				eventually(func() bool { return fake("Live") == 0 })
				return nil
			}, ranktest.Processes(), ranktest.Continue())
		})
	}
}

func TestTheLauncherNamesACrashOnAThreadOfNCCL(t *testing.T) {
	t.Setenv(faultVariable, "launch-crash:1")
	err := ranktest.Try(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
		return join(ctx, r.World, only(Driver{}), member.sumAndSync)
	}, ranktest.Processes())
	if err := mentions(err, "rank 1", "SIGSEGV"); err != nil {
		t.Error(err)
	}
}

// brittle is a device that can be given a sticky error.
type brittle struct {
	device.Device
	faulted atomic.Bool
}

func (d *brittle) Do(f func() error) error {
	if d.faulted.Load() {
		return device.ErrFault
	}
	return d.Device.Do(f)
}

type faultedStream struct{ device.Stream }

func (faultedStream) Sync(context.Context) error { return device.ErrFault }

func TestAStickyErrorOnOneGPUAbortsAllCommunicators(t *testing.T) {
	audit(t)
	aborts := fake("Aborts")
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		gpu, err := ownGPU(c.Rank())
		if err != nil {
			return err
		}
		dev := &brittle{Device: gpu}
		g, err := devicewire.Open(ctx, c, dev, only(Driver{}))
		if err != nil {
			return err
		}
		dev.faulted.Store(c.Rank() == 1)
		s := []device.Stream{stalled{aborts: aborts + 2}, faultedStream{}}[c.Rank()]
		return errors.Join(mentions(g.Sync(ctx, s), device.ErrFault.Error()), g.Close(ctx), gpu.Close())
	})
}
