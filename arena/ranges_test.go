package arena

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

// onLedger returns a rig whose blocks have no bytes, for sizes beyond the host's.
func onLedger(t *testing.T, capacity int, cfg Config) *rig {
	d := ledger.New(capacity)
	a, err := New(d, cfg)
	check(t, err)
	t.Cleanup(func() { audit(t, a.heap) })
	return &rig{Arena: a, t: t, s: devicetest.Stream(t, d)}
}

// everyOther allocates count blocks, frees every other one and returns the rest.
func (r *rig) everyOther(count, n int) (kept []Block) {
	var gaps []Block
	for range count / 2 {
		gaps, kept = append(gaps, r.get(n)), append(kept, r.get(n))
	}
	for _, b := range gaps {
		check(r.t, b.Free())
	}
	return kept
}

// noise has no period, so that bytes which slide by the wrong distance show.
var noise = func() []byte {
	p := make([]byte, 16*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}()

func (r *rig) writeNoise(blocks []Block) {
	for i, b := range blocks {
		check(r.t, r.s.Upload(r.where(b), noise[i:][:b.Len()]))
	}
}

func (r *rig) wantNoise(blocks []Block) {
	r.t.Helper()
	for i, b := range blocks {
		if !bytes.Equal(devicetest.Get[byte](r.t, r.s, r.where(b)), noise[i:][:b.Len()]) {
			r.t.Fatalf("block %d of %d bytes has changed", i, b.Len())
		}
	}
}

func TestEqualBlocksFillTheBudget(t *testing.T) {
	for _, n := range []int{70_000, 1_100_000, 2_200_000, 3 * mib, 4_400_000, 5 * mib, 9 * mib} {
		r := onLedger(t, 1<<30, Config{Budget: 256 * mib})
		var err error
		for err == nil {
			_, _, err = r.AllocHeld(r.s, n)
		}
		wantErr(t, err, ErrOutOfMemory)
		got := r.Report()
		if got.Live != 256*mib/roundUp(n, alignment)*n || got.Reserved > got.Live*101/100+device.Granule {
			t.Errorf("blocks of %d bytes: %+v", n, got.Usage)
		}
	}
}

func TestRelocateNeedsLittleRoom(t *testing.T) {
	for _, whole := range []bool{false, true} {
		r := onLedger(t, 4<<30, Config{WholePages: whole})
		r.everyOther(512, 4*mib)
		r.get(16 * mib)
		before := r.Report()
		moved, err := r.Relocate()
		check(t, err)
		got := r.Report()
		if moved == 0 || got.PeakReserved > before.PeakReserved+got.PeakLive*4/100 || got.Reserved > got.Live*107/100 {
			t.Errorf("whole pages %v: moved %d bytes, and went from %+v to %+v", whole, moved, before.Usage, got.Usage)
		}
	}
}

// Each of these fills a 16 MiB budget, frees some of it, and returns the blocks
// that are left and a request that fits only after they have moved.
var fragmentations = map[string]func(r *rig) (kept []Block, request int){
	"gaps between blocks": func(r *rig) ([]Block, int) { return r.everyOther(32, mib/2), 8 * mib },
	"gaps between small blocks": func(r *rig) ([]Block, int) {
		return r.everyOther(256, 64<<10), 8 * mib
	},
	"a gap shorter than its neighbour": func(r *rig) ([]Block, int) {
		gap, kept := r.get(2*mib), r.get(13*mib)
		check(r.t, gap.Free())
		return []Block{kept}, 3 * mib
	},
	"a gap that only the host can close": func(r *rig) ([]Block, int) {
		gap, kept := r.get(70<<10), r.get(15*mib)
		filler := r.get(66 << 10)
		check(r.t, gap.Free())
		first := r.get(69 << 10)
		return []Block{first, kept, filler}, mib - (69+66)<<10
	},
	"holes between blocks": func(r *rig) (kept []Block, request int) {
		var gaps []Block
		for range 4 {
			kept, gaps = append(kept, r.get(mib+256)), append(gaps, r.get(3*mib-256))
		}
		for _, b := range gaps {
			check(r.t, b.Free())
		}
		check(r.t, r.Cleanup())
		return kept, 12*mib - 1024
	},
}

func TestNoRefusalWhileBlocksCanSlideTogether(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		for name, fragment := range fragmentations {
			a, err := New(d, Config{Budget: 16 * mib})
			check(t, err)
			r := &rig{Arena: a, t: t, s: devicetest.Stream(t, d)}
			kept, request := fragment(r)
			r.writeNoise(kept)
			// On another stream, so that the blocks' own has to wait for the copies.
			other := devicetest.Stream(t, d)
			_, buf, err := r.AllocHeld(other, request)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			check(t, other.Fill(buf, 0))
			r.wantNoise(kept)
			audit(t, r.heap)
			check(t, r.Close())
		}
	})
}

func TestCompactionMayFailAtAnyPoint(t *testing.T) {
	for name, fragment := range fragmentations {
		for n, fired := 1, true; fired; n += 1 + n/6 {
			t.Run(fmt.Sprint(name, "/", n), func(t *testing.T) {
				r := newRig(t, 16*mib, Config{})
				kept, request := fragment(r)
				r.writeNoise(kept)
				other := devicetest.Stream(t, r.faulty)
				r.faulty.FailAt(n)
				_, err := r.Alloc(other, request)
				fired = r.faulty.Fired()
				r.faulty.FailAt(0)
				if err != nil {
					wantErr(t, err, devicetest.ErrInjected)
					r.wantNoise(kept)
					r.get(request)
				}
				r.wantNoise(kept)
			})
		}
	}
}

func TestMovableBlocksFillTheGapsBetweenHeldOnes(t *testing.T) {
	r := newRig(t, 32*mib, Config{})
	held := r.everyOther(32, mib/2)
	var at []device.Buffer
	for _, b := range held {
		buf, err := b.Hold(r.s)
		check(t, err)
		at = append(at, buf)
	}
	var fillers, movable []Block
	for range 16 {
		fillers = append(fillers, r.get(mib/2))
	}
	for range 16 {
		movable = append(movable, r.get(mib/2))
	}
	for _, b := range fillers {
		check(t, b.Free())
	}
	r.writeNoise(movable)
	r.get(16 * mib)
	r.wantNoise(movable)
	for i, b := range held {
		if r.where(b) != at[i] {
			t.Fatalf("held block %d moved", i)
		}
	}
}

func TestIdleMemoryIsRemappedNotReleased(t *testing.T) {
	r := onLedger(t, 1<<40, Config{})
	large := r.get(4 << 30)
	r.get(mib)
	check(t, large.Free())
	before := r.Report()
	r.get(4<<30 + 64*mib)
	got := r.Report()
	if calls := got.DriverCalls - before.DriverCalls; calls > before.DriverCalls*6/10 || got.PeakReserved > got.PeakLive*103/100 {
		t.Errorf("%d calls, after %d for the first block; %+v", calls, before.DriverCalls, got.Usage)
	}
}

func TestOtherPoolsBorrowTheEndOfALargeChunk(t *testing.T) {
	r := onLedger(t, 8<<30, Config{})
	check(t, r.get(8<<30).Free())
	r.get(8<<30 - 10*mib)
	weights, err := r.With(Persistent).Alloc(r.s, 9*mib)
	check(t, err)
	at := r.where(weights)
	for range 16 {
		r.get(64 << 10)
	}
	if moved, err := r.Relocate(); moved != 0 || err != nil || r.where(weights) != at {
		t.Errorf("moved %d bytes, error %v", moved, err)
	}
}

func TestAGuardFixesTheGranulesOfItsBlock(t *testing.T) {
	r := newRig(t, 64*mib, Config{})
	gap, guarded, neighbour := r.get(3*mib), r.filled(mib/4, 1), r.filled(mib/4, 2)
	at := r.where(neighbour)
	granule := device.Buffer{Ptr: at.Ptr &^ (device.Granule - 1), Len: device.Granule}
	g1, err1 := guarded.Guard()
	g2, err2 := guarded.Guard()
	check(t, errors.Join(err1, err2, gap.Free(), guarded.Free()))
	g1.Release()
	_, err := r.Relocate()
	check(t, err)
	if r.where(neighbour) != at || r.Report().Reserved != device.Granule {
		t.Fatalf("the neighbour is at %v, not %v; %+v", r.where(neighbour), at, r.Report().Usage)
	}
	for range 40 {
		if b := r.where(r.get(100 << 10)); b.Overlaps(granule) {
			t.Fatalf("the guarded granule %v served %v", granule, b)
		}
	}
	r.wantBytes(neighbour, 2)
	check(t, errors.Join(neighbour.Free(), r.Cleanup(), r.s.Fill(granule, 3)))
	g2.Release()
	if b := r.where(r.get(2 * mib)); !b.Overlaps(granule) {
		t.Errorf("after the guard, got %v and none of %v", b, granule)
	}
}

// A workload has weights, several streams, and blocks that are held only while
// work is queued on them.
type workload struct {
	*rig
	rng     *rand.Rand
	streams []device.Stream
	blocks  []Block

	allModes bool // some blocks are dedicated, and weights keep coming
}

// run replaces random blocks, with at most limit bytes live.
func (w *workload) run(limit int) error {
	largest := float64(limit) / math.Pow(2, 2+8*w.rng.Float64())
	for step := range 1500 {
		n := 20<<10 + int(largest*math.Pow(w.rng.Float64(), 4))
		for w.padded+n+alignment > limit && len(w.blocks) > 0 {
			i := w.rng.IntN(len(w.blocks))
			check(w.t, w.blocks[i].Free())
			w.blocks = slices.Delete(w.blocks, i, i+1)
		}
		mode := Pooled
		if (step < 5 || w.allModes && step%100 == 0) && w.Report().Persistent.Live+n < limit/4 {
			mode = Persistent
		} else if w.allModes && w.rng.IntN(20) == 0 {
			mode = Dedicated
		}
		b, _, err := w.With(mode).AllocHeld(w.streams[w.rng.IntN(len(w.streams))], n)
		if err != nil {
			return fmt.Errorf("step %d, mode %d: %w", step, mode, err)
		}
		check(w.t, b.Unhold())
		if mode != Persistent {
			w.blocks = append(w.blocks, b)
		}
	}
	return nil
}

func TestBoundsHoldWithAllModesAndSeveralStreams(t *testing.T) {
	for seed := range modelSeeds() {
		limit := 260 * mib << (seed % 8)
		tight := limit + 3*device.Granule
		// Blocks that never move may strand a part of a chunk when memory is short.
		for _, capacity := range []int{1 << 44, tight + limit/64, tight} {
			w := &workload{rig: onLedger(t, capacity, Config{}), allModes: capacity > tight, rng: rand.New(rand.NewPCG(seed, 3))}
			w.streams = []device.Stream{w.s, devicetest.Stream(t, w.dev), devicetest.Stream(t, w.dev)}
			err := w.run(limit)
			if got := w.Report(); err != nil || got.PeakReserved > max(got.PeakLive, 256*mib)*105/100 {
				t.Errorf("seed %d on %d bytes: %+v, error %v", seed, capacity, got.Usage, err)
			}
		}
	}
}
