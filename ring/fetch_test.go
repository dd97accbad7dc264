package ring

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func TestSlotCount(t *testing.T) {
	for _, c := range [][3]int{{8, 1, 2}, {9, 1, 3}, {7, 1, 2}, {1, 1, 2}, {25, 1, 2}, {8, 2, 4}, {10, 2, 5}, {14, 2, 3}, {6, 2, 3}, {14, 3, 7}, {9, 3, 4}, {9, 0, 3}} {
		r, _ := onHost(t, host.Config{}, Config{}, c[0], c[1])
		if got := r.schedule.Slots(); got != c[2] {
			t.Errorf("%d blocks with a window of %d have %d slots, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestPassesSeeTheStoredState(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		for _, cfg := range paths {
			for _, shape := range [][2]int{{1, 1}, {2, 1}, {5, 1}, {6, 1}, {7, 2}, {3, 5}} {
				r := newRig(t, d, cfg, shape[0], shape[1])
				r.fill(r.Ring, 0, 64*kib)
				for range 3 {
					r.pass(r.Ring, 0)
				}
				r.verify()
				check(t, errors.Join(r.pool.Close(), r.arena.Close()))
			}
		}
	})
}

func TestBlocksKeepTheirSlots(t *testing.T) {
	r, _ := onHost(t, host.Config{}, paths["pinned"], 9, 1)
	r.fill(r.Ring, 0, kib)
	slots := []device.Buffer{r.fetched(0)[0], r.fetched(1)[0], r.fetched(2)[0]}
	for _, block := range []int{3, 4, 5, 6, 7, 8, 0, 7, 2} {
		if got := r.fetched(block)[0]; got != slots[block%3] || got.Overlaps(slots[(block+1)%3]) {
			t.Errorf("block %d is at %v; the slots are %v", block, got, slots)
		}
	}
}

func TestPrefetchWrapsAndSparesTheRunningBlock(t *testing.T) {
	// When the slots do not divide the blocks, the first block of a pass waits
	// in another slot for its own.
	for _, c := range []struct{ blocks, window, misses int }{{6, 1, 1}, {6, 2, 1}, {5, 1, 1}, {7, 2, 1}} {
		r, h := onHost(t, host.Config{}, paths["pinned"], c.blocks, c.window)
		r.fill(r.Ring, 0, kib)
		r.fetched(0)
		if got := h.Stats().UploadedBytes; got != (1+c.window)*kib {
			t.Errorf("%+v: the first fetch copied %d bytes", c, got)
		}
		for range 3 {
			r.pass(r.Ring, 0)
		}
		if rep := r.Report(); rep.Misses != int64(c.misses) || rep.BytesUploaded > int64(3*c.blocks+c.window)*kib {
			t.Errorf("%+v: %+v", c, rep)
		}
	}
}

func TestFetchDoesNotWaitForTheDevice(t *testing.T) {
	r, h := onHost(t, host.Config{}, paths["pinned"], 4, 1)
	r.fill(r.Ring, 0, kib)
	before := h.Stats().Syncs
	r.pass(r.Ring, 0)
	r.pass(r.Ring, 0)
	if got := h.Stats().Syncs - before; got != 0 {
		t.Errorf("%d waits on the host", got)
	}
}

// block holds s up until the returned function is called.
func block(t *testing.T, s device.Stream) (release func()) {
	gate := make(chan struct{})
	check(t, s.Launch(&device.Kernel{Name: "gate", Twin: func(*device.Call) { <-gate }}, device.Cover(1, 1)))
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

func TestTheNextBlockIsCopiedWhileThisOneComputes(t *testing.T) {
	for _, path := range []string{"pinned", "staged"} {
		r, _ := onHost(t, host.Config{}, paths[path], 4, 1)
		r.fill(r.Ring, 0, 64*kib)
		check(t, r.visit(r.Ring, r.s, 0, 0))
		r.fetched(1)
		release := block(t, r.s)
		r.schedule.transfer.drain()
		check(t, r.slotOf(2).ready.Sync(r.ctx)) // would hang if the copy were behind the gate
		release()
	}
}

func TestACancelledFetchCanBeRepeated(t *testing.T) {
	r, _ := onHost(t, host.Config{}, paths["staged"], 4, 1)
	r.fill(r.Ring, 0, 64*kib)
	release := block(t, r.s)
	r.fetched(0)
	r.fetched(1)
	ctx, cancel := context.WithCancel(r.ctx)
	go func() {
		for r.Report().Fetches < 3 {
			runtime.Gosched()
		}
		cancel()
	}()
	_, err := r.Fetch(ctx, r.s, 2) // its slot is behind the gate
	wantErr(t, err, context.Canceled)
	wantErr(t, r.Store(ctx, r.s, 0, FromHost(1, state(9, 64*kib))), context.Canceled)
	release()
	r.pass(r.Ring, 0)
}

func TestRingsShareTheScheduleAndItsStream(t *testing.T) {
	r, h := onHost(t, host.Config{}, paths["pinned"], 6, 1)
	streams := h.Stats().Streams
	second := r.attach(Options{Name: "state"})
	r.fill(r.Ring, 0, kib)
	r.fill(second, 50, 3*kib)
	for i := range 12 {
		first := r.fetched(i % 6)
		check(t, r.visit(second, r.s, i%6, 50+i%6))
		check(t, r.consume(r.s, first[0], state(i%6, kib), "the first ring"))
	}
	if h.Stats().Streams != streams || second.Report().Misses != 0 {
		t.Errorf("%d streams, %+v", h.Stats().Streams, second.Report())
	}
}

func TestAReaderMayCloseItsStream(t *testing.T) {
	r, h := onHost(t, host.Config{}, paths["mixed"], 6, 1)
	r.fill(r.Ring, 0, 64*kib)
	out := devicetest.Alloc(t, h, 6*64*kib)
	for block := range 6 {
		s := devicetest.Stream(t, h)
		tensors, err := r.Fetch(r.ctx, s, block)
		check(t, err)
		check(t, errors.Join(s.Copy(out.Slice(block*64*kib, 64*kib), tensors[0]), s.Close()))
	}
	r.fill(r.Ring, 20, 64*kib)
	r.pass(r.Ring, 20)
}

func TestMisuse(t *testing.T) {
	r, _ := onHost(t, host.Config{}, Config{}, 4, 1)
	_, err := r.Fetch(r.ctx, r.s, 1)
	var e *Error
	if !errors.As(err, &e) || *e != (Error{"fetch", "ring0", 1, ErrNotStored}) {
		t.Errorf("got %v", err)
	}
	for _, block := range []int{-1, 4} {
		_, err = r.Fetch(r.ctx, r.s, block)
		wantErr(t, err, ErrInvalid)
		wantErr(t, r.Store(r.ctx, r.s, block, FromHost(1, []byte{1})), ErrInvalid)
	}
	_, err = r.Fetch(r.ctx, nil, 0)
	wantErr(t, err, ErrInvalid)
	for _, shape := range [][2]int{{0, 1}, {MaxBlocks + 1, 1}, {4, -1}, {4, MaxWindow + 1}} {
		_, err = r.pool.NewSchedule(shape[0], shape[1])
		wantErr(t, err, ErrInvalid)
	}
	_, err = r.schedule.Attach(Options{Name: "ring0"})
	wantErr(t, err, ErrInvalid)
	_, err = NewPool(r.arena, Config{PinnedBytes: -1})
	wantErr(t, err, ErrInvalid)

	check(t, r.pool.Close())
	_, err = r.Fetch(r.ctx, r.s, 0)
	wantErr(t, err, ErrClosed)
	wantErr(t, r.Reset(), ErrClosed)
	_, err = r.pool.NewSchedule(1, 1)
	wantErr(t, err, ErrClosed)
}

// wander makes random calls on two rings and two streams, and checks every read.
func (r *rig) wander(rng *rand.Rand, rings []*Ring) error {
	streams := []device.Stream{r.s, devicetest.Stream(r.tb, r.dev)}
	blocks, at := rings[0].schedule.blocks, 0
	ids, sizes := []map[int]int{{}, {}}, []int{64 * kib, 20 * kib}
	for range 150 {
		k, s := rng.IntN(2), streams[rng.IntN(5)/4]
		if move := rng.IntN(10); move == 0 {
			at = rng.IntN(blocks)
		} else if move < 6 {
			at = (at + 1) % blocks
		}
		var err error
		id, stored := ids[k][at]
		switch action := rng.IntN(100); {
		case action < 2:
			err, ids[k], sizes[k] = rings[k].Reset(), map[int]int{}, (1+rng.IntN(80))*kib
		case action < 3:
			err, ids[k] = rings[k].Release(), map[int]int{}
		case action < 6:
			r.pool.Evict(rng.IntN(200 * kib))
		case action < 9:
			err = r.pool.SetResidentBytes(rng.IntN(600 * kib))
		case action < 20 || !stored:
			ids[k][at] = rng.IntN(256)
			tensor := FromHost(1, state(ids[k][at], sizes[k]))
			if rng.IntN(2) == 0 {
				err = rings[k].Store(r.ctx, s, at, tensor)
			} else {
				_, err = rings[k].StoreAndFetch(r.ctx, s, at, tensor)
			}
		default:
			err = r.visit(rings[k], s, at, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestRandomCallsOnSchedulesThatShareAPool(t *testing.T) {
	for name, cfg := range paths {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				r, _ := onHost(t, host.Config{}, cfg, 1, 1)
				var wg sync.WaitGroup
				for i, shape := range [][2]int{{6, 1}, {7, 2}, {2, 1}} {
					schedule, err := r.pool.NewSchedule(shape[0], shape[1])
					check(t, err)
					w := &rig{Ring: &Ring{schedule: schedule, pool: r.pool}, tb: t, ctx: r.ctx, dev: r.dev, s: devicetest.Stream(t, r.dev)}
					rings := []*Ring{w.attach(Options{Priority: i}), w.attach(Options{})}
					defer w.verify()
					wg.Go(func() {
						if err := w.wander(rand.New(rand.NewPCG(seed, uint64(i))), rings); err != nil {
							t.Error(err)
						}
					})
				}
				wg.Wait()
			})
		}
	}
}

func TestTraceSeesEveryCopy(t *testing.T) {
	for name, cfg := range paths {
		var mu sync.Mutex
		var copies []Copy
		cfg.ResidentBytes = 0
		cfg.Trace = func(c Copy) func() {
			return func() {
				mu.Lock()
				defer mu.Unlock()
				copies = append(copies, c)
			}
		}
		r, _ := onHost(t, host.Config{}, cfg, 4, 1)
		r.fill(r.Ring, 0, 64*kib)
		r.pass(r.Ring, 0)
		check(t, r.Release())
		if int64(len(copies))*64*kib != r.Report().BytesUploaded || !slices.Contains(copies, Copy{Ring: "ring0", Block: 3, Bytes: 64 * kib}) {
			t.Errorf("%s: traced %v", name, copies)
		}
	}
}
