package exchange

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

const culprit = 1

var (
	severalChunks = Config{ChunkBytes: 40 * rowBytes}
	dense         = workload{seed: 1, buckets: 16, maxRows: 3}
)

// starved is a wire that has no memory for arriving rows.
type starved[B any] struct{ wire[B] }

func (starved[B]) Alloc(int) (none B, err error) { return none, device.ErrOutOfMemory }

func vetoes[B any](r *rig[B]) error {
	afterExport := func(tr *trial[B], damage func(out []Block[B]) error) {
		tr.Export = func(out []Block[B]) error { return errors.Join(tr.export(out), damage(out)) }
	}
	wire, limit := r.wire, r.config.ChunkBytes
	for _, tc := range []struct {
		text  string
		kind  error
		spoil func(tr *trial[B])
	}{
		{errTest.Error(), ErrVeto, func(tr *trial[B]) { tr.Err, tr.Export, tr.Consume = errTest, nil, nil }},
		{errTest.Error(), ErrVeto, func(tr *trial[B]) { tr.Step = Step[B]{Err: errTest} }},
		{errTest.Error(), ErrVeto, func(tr *trial[B]) { afterExport(tr, func([]Block[B]) error { return errTest }) }},
		{"cannot reserve -1", ErrVeto, func(tr *trial[B]) { afterExport(tr, func(out []Block[B]) error { return out[0].Reserve(-1) }) }},
		{"were reserved", ErrVeto, func(tr *trial[B]) { afterExport(tr, func(out []Block[B]) error { return out[1].Reserve(1) }) }},
		{"do not rise", ErrVeto, func(tr *trial[B]) {
			afterExport(tr, func(out []Block[B]) error { out[0].Offsets[3] = 1000; return nil })
		}},
		{"offsets, not 17", ErrVeto, func(tr *trial[B]) {
			afterExport(tr, func(out []Block[B]) error { out[0].Offsets = nil; return nil })
		}},
		{"during a step", ErrVeto, func(tr *trial[B]) { afterExport(tr, func([]Block[B]) error { return tr.run() }) }},
		{"for arriving rows", device.ErrOutOfMemory, func(tr *trial[B]) {
			afterExport(tr, func([]Block[B]) error { err := r.received.release(wire); r.wire = starved[B]{wire}; return err })
		}},
		{"the cap is 27", ErrBucketTooLarge, func(*trial[B]) { r.config.ChunkBytes, r.config.WholeBuckets = rowBytes, true }},
		{"no rank 9", ErrPlan, func(tr *trial[B]) { tr.Sends[0].Peer = 9 }},
		{"-1 buckets", ErrPlan, func(tr *trial[B]) { tr.Buckets = -1 }},
		{"no Consume", ErrPlan, func(tr *trial[B]) { tr.Consume = nil }},
		{"does not expect", ErrPlan, func(tr *trial[B]) { tr.Sends = append(tr.Sends, Route{Peer: 0, Label: 7}) }},
		{"does not send", ErrPlan, func(tr *trial[B]) { tr.Recvs = append(tr.Recvs, tr.Recvs[0]); tr.Recvs[0].Label = 7 }},
	} {
		tr := r.trial(dense)
		tr.Local = func() error { tr.consumed++; return nil }
		if r.comm.Rank() == culprit {
			tc.spoil(tr)
		}
		err := tr.run()
		r.wire, r.config.ChunkBytes, r.config.WholeBuckets = wire, limit, false
		if err := blames(err, culprit, ErrVeto, tc.kind); err != nil {
			return fmt.Errorf("%s: %w", tc.text, err)
		}
		if tr.consumed > 0 || !strings.Contains(err.Error(), tc.text) || errors.Is(err, errTest) != (tc.text == errTest.Error()) {
			return fmt.Errorf("%s: %d callbacks ran, and the error is: %w", tc.text, tr.consumed, err)
		}
		if err := r.trial(dense).succeed(); err != nil {
			return fmt.Errorf("retrying after %s: %w", tc.text, err)
		}
	}
	if vetoes := r.Stats().Vetoes; vetoes != 15 {
		return fmt.Errorf("counted %d vetoes", vetoes)
	}
	return nil
}

func TestAFailureBeforeTheVoteIsAVeto(t *testing.T) {
	both(t, 3, severalChunks, vetoes[[]byte], vetoes[device.Buffer])
}

func TestPartnersMustAgreeOnBuckets(t *testing.T) {
	onHost(t, 2, Config{Columns: widths}, func(r *rig[[]byte]) error {
		return isAll(r.trial(workload{buckets: 4 + r.comm.Rank()}).run(), ErrVeto, ErrPlan)
	})
}

// lateFailures fails Local, and then each chunk in turn.
func lateFailures[B any](r *rig[B]) error {
	probe := r.trial(dense)
	if err := probe.succeed(); err != nil {
		return err
	}
	chunks := []int{probe.consumed}
	if err := collective.Bcast(r.ctx, r.comm, chunks, culprit); err != nil || chunks[0] < 4 {
		return errors.Join(err, fmt.Errorf("there are %d chunks", chunks[0]))
	}
	for failAt := range chunks[0] + 1 {
		tr := r.trial(dense)
		want := probe.consumed
		if r.comm.Rank() == culprit {
			want = failAt
			fail := func() error {
				if tr.consumed == failAt {
					return errTest
				}
				return nil
			}
			tr.Local, tr.Consume = fail, func(c *Chunk[B]) error { return errors.Join(tr.consume(c), fail()) }
		}
		err := tr.run()
		if r.config.DeferOutcome {
			if err != nil || errors.Is(r.Err(), errTest) != (r.comm.Rank() == culprit) {
				return fmt.Errorf("the outcome was not deferred: %w", errors.Join(err, r.Err()))
			}
			if failAt%2 == 0 {
				err = r.Settle(r.ctx, nil)
			} else {
				err = r.trial(dense).run()
			}
		}
		if err := blames(err, culprit, ErrConsume); err != nil {
			return err
		}
		if tr.consumed != want || errors.Is(err, ErrVeto) {
			return fmt.Errorf("consumed %d chunks, want %d, with the error: %w", tr.consumed, want, err)
		}
	}
	return r.trial(dense).succeed()
}

func TestAFailedConsumerStillSendsAndAllRanksLearnOfIt(t *testing.T) {
	for _, deferred := range []bool{false, true} {
		cfg := severalChunks
		cfg.DeferOutcome = deferred
		both(t, 3, cfg, lateFailures[[]byte], lateFailures[device.Buffer])
	}
}

// cut is a wire whose Nth post fails.
type cut[B any] struct {
	wire[B]
	left int
}

func (c *cut[B]) Post(ctx context.Context, slot int, sends, recvs []message[B]) error {
	c.left--
	if c.left == 0 {
		return errTest
	}
	return c.wire.Post(ctx, slot, sends, recvs)
}

func brokenWire[B any](n int) func(r *rig[B]) error {
	return func(r *rig[B]) error {
		if r.comm.Rank() == culprit {
			r.wire = &cut[B]{r.wire, n}
		}
		if err := isAll(r.trial(dense).run(), ErrConsume, devicewire.ErrFailed); err != nil {
			return err
		}
		return errors.Join(isAll(r.trial(dense).run(), ErrVeto, devicewire.ErrFailed), r.comm.Barrier(r.ctx))
	}
}

func TestAFailedWireEndsItsPeersWaitsAndThenVotesNo(t *testing.T) {
	for n := 1; n <= 4; n++ {
		both(t, 3, severalChunks, brokenWire[[]byte](n), brokenWire[device.Buffer](n))
	}
}

// Every operation of the device, and then of the wire, fails in turn. All ranks
// must reach the same outcome, and nothing may leak.
func TestEveryDeviceAndWireOperationMayFail(t *testing.T) {
	load, cfg := workload{seed: 1, buckets: 4, maxRows: 2}, Config{Columns: widths, ChunkBytes: 8 * rowBytes}
	for _, d := range []devicewire.Driver{devicewire.Staged{PieceBytes: 256}, ipc.Driver{}} {
		for _, inWire := range []bool{false, true} {
			var reached atomic.Bool
			for n := 1; n == 1 || reached.Swap(false); n++ {
				collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
					inner := host.New(host.Config{UUID: "shared"})
					dev, wire := devicetest.NewFaulty(inner), wiretest.NewFaulty(d)
					return errors.Join(withDevice(ctx, c, dev, wire, cfg, func(r *rig[device.Buffer]) error {
						if c.Rank() == culprit && inWire {
							wire.FailAt(n)
						} else if c.Rank() == culprit {
							dev.FailAt(n)
						}
						err := r.trial(load).succeed()
						if c.Rank() == culprit {
							reached.Store(dev.Fired() || inWire && !wire.Pending())
						}
						dev.FailAt(0)
						return sameOutcome(ctx, c, err)
					}), leaks(inner), inner.Close())
				})
				if t.Failed() {
					t.Fatalf("at operation %d of %s, in the wire: %t", n, d.Name(), inWire)
				}
			}
		}
	}
}

func sameOutcome(ctx context.Context, c *collective.Comm, err error) error {
	if err != nil && !strings.Contains(err.Error(), "injected") {
		return fmt.Errorf("the error does not name its cause: %w", err)
	}
	all, unheard := collective.AllgatherValue(ctx, c, fmt.Sprint(err))
	if unheard == nil && all[0] != all[1] {
		return fmt.Errorf("the outcomes differ: %q", all)
	}
	return unheard
}

func interrupted[B any](phase int, panics bool) func(r *rig[B]) error {
	return func(r *rig[B]) (err error) {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		tr := r.trial(dense)
		tr.interrupt(phase, func() {
			if panics {
				panic(errTest)
			}
			cancel()
		})
		defer func() {
			if p := recover(); p != nil && fmt.Sprint(p) != errTest.Error() {
				panic(p)
			}
		}()
		if err := r.Run(ctx, &tr.Step); err == nil {
			return errors.New("the step succeeded")
		}
		if err := r.trial(dense).run(); err == nil {
			return errors.New("the next step succeeded")
		}
		return nil
	}
}

func TestACancelledOrPanickingRankStrandsNobody(t *testing.T) {
	for phase := range 3 {
		for _, panics := range []bool{false, true} {
			both(t, 3, severalChunks, interrupted[[]byte](phase, panics), interrupted[device.Buffer](phase, panics))
		}
	}
}

func TestCloseReturnsAFailureThatWasNeverReported(t *testing.T) {
	onHost(t, 1, Config{Columns: widths, DeferOutcome: true}, func(r *rig[[]byte]) error {
		err := r.Run(r.ctx, &Step[[]byte]{Local: func() error { return errTest }})
		return errors.Join(err, isAll(r.Close(), errTest), isAll(r.Settle(r.ctx, nil), ErrClosed))
	})
}
