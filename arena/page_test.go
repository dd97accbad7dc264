package arena

import (
	"errors"
	"math"
	"testing"

	"github.com/rankwire/rankwire/device"
)

func TestZeroBytesTakeNoMemory(t *testing.T) {
	r := newRig(t, 64*mib, Config{})
	for _, mode := range []Mode{Pooled, Persistent, Dedicated} {
		b, buf, err := r.With(mode).AllocHeld(r.s, 0)
		check(t, errors.Join(err, b.Free()))
		if buf != (device.Buffer{}) || r.host.Stats().MemoryCalls != 0 {
			t.Errorf("mode %d: got %v after %d driver calls", mode, buf, r.host.Stats().MemoryCalls)
		}
		wantErr(t, b.Free(), ErrFreed)
	}
	var zero Block
	g, err := zero.Guard()
	g.Release()
	check(t, errors.Join(err, zero.Unhold(), zero.Free()))
}

func TestRoutingAt64KiB(t *testing.T) {
	onWholePages(t, 64*mib, func(t *testing.T, r *rig) {
		for range 128 {
			r.get(64 << 10)
		}
		if got := r.Report(); got.Small.PageSize != 8*mib || got.Small.Pages != 1 || got.Small.Reserved != 8*mib || got.Adaptive.Pages != 0 {
			t.Fatalf("after 8 MiB of small blocks: %+v", got)
		}
		r.get(1)
		r.get(64<<10 + 1)
		if got := r.Report(); got.Small.Pages != 2 || got.Small.Live != 8*mib+1 || got.Adaptive.Live != 64<<10+1 {
			t.Fatalf("got %+v", got)
		}
		r.wantPages(2*mib, 1, 0)
	})
}

func TestPageSizeFollowsTheLargestBlock(t *testing.T) {
	for _, whole := range []bool{false, true} {
		r := newRig(t, 256*mib, Config{LargestPage: 20 * mib, WholePages: whole})
		for _, step := range [][2]int{{100 << 10, 2}, {mib, 2}, {10 * mib, 11}, {6 * mib, 11}, {10*mib + 1, 12}, {19*mib + 1, 20}, {20 * mib, 20}, {mib, 20}} {
			check(t, r.get(step[0]).Free())
			if got := r.Report().Adaptive.PageSize; got != step[1]*mib && whole {
				t.Fatalf("after %d bytes the page size is %d, want %d MiB", step[0], got, step[1])
			}
		}
		check(t, r.Cleanup())
		r.wantPages(20*mib, 0, 0)
		_, err := r.Alloc(r.s, 20*mib+1)
		wantErr(t, err, ErrTooBig)
	}
}

func TestOutdatedPagesServeNothingAndGoBack(t *testing.T) {
	for name, trigger := range map[string]func(*rig){
		"reservation":       func(r *rig) { r.get(100 << 10) },
		"small reservation": func(r *rig) { r.get(1) },
		"cleanup":           func(r *rig) { check(r.t, r.Cleanup()) },
	} {
		t.Run(name, func(t *testing.T) {
			onWholePages(t, 256*mib, func(t *testing.T, r *rig) {
				r.get(1)
				old := r.get(100 << 10)
				r.get(10 * mib)
				r.wantPages(11*mib, 2, 1)
				if b := r.get(100 << 10); b.rec.span.page == old.rec.span.page {
					t.Fatal("an outdated page served a block")
				}
				before := r.host.Stats()
				check(t, old.Free())
				r.wantPages(11*mib, 2, 1)
				if r.host.Stats() != before {
					t.Error("Free called the driver")
				}
				trigger(r)
				r.wantPages(11*mib, 1, 0)
				if got := r.host.Stats().DeviceBytes; got != before.DeviceBytes-2*mib {
					t.Errorf("the device went from %d to %d bytes", before.DeviceBytes, got)
				}
			})
		})
	}
}

func TestWarmAllocAndFreeTouchNeitherDriverNorHeap(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		cycle := func() {
			a, b := r.get(1000), r.get(3*mib)
			check(t, errors.Join(a.Free(), b.Free()))
		}
		cycle()
		before := r.host.Stats()
		r.faulty.FailAt(0)
		if allocs := testing.AllocsPerRun(100, cycle); allocs != 0 || r.host.Stats() != before || r.faulty.Count() != 0 {
			t.Errorf("%v allocations and %d device operations", allocs, r.faulty.Count())
		}
	})
}

func TestCarvedBlocksAreBackedOnFirstUse(t *testing.T) {
	bothBackings(t, 24*mib, func(t *testing.T, r *rig) {
		b, err := r.Carve(10 * mib)
		check(t, err)
		unused, err := r.Carve(5 * mib)
		check(t, errors.Join(err, unused.Free()))
		r.wantPages(11*mib, 0, 0)
		if calls := r.host.Stats().MemoryCalls; calls != 0 || b.Len() != 10*mib {
			t.Fatalf("%d driver calls for a block of %d", calls, b.Len())
		}
		lift := r.Restrict(Forbidden)
		_, err = b.Hold(r.s)
		wantErr(t, err, ErrForbidden)
		lift()
		buf, err := b.Hold(r.s)
		check(t, errors.Join(err, r.s.Fill(buf, 3)))
		r.wantBytes(b, 3)
		if got := r.Report().Live; got != 10*mib {
			t.Errorf("%d bytes are live", got)
		}
	})
}

func TestModesNestAndLeaveThePageSize(t *testing.T) {
	bothBackings(t, 128*mib, func(t *testing.T, r *rig) {
		weights := r.With(Persistent)
		w1, err1 := weights.Alloc(r.s, 20*mib)
		before := r.host.Stats().DeviceBytes
		own, err2 := weights.With(Dedicated).Alloc(r.s, 30*mib)
		if got := r.host.Stats().DeviceBytes - before; got != 30*mib {
			t.Errorf("a dedicated block took %d bytes", got)
		}
		_, err3 := weights.Alloc(r.s, 100)
		check(t, errors.Join(err1, err2, err3))
		r.get(mib)
		r.wantPages(2*mib, 1, 0)
		if got := r.Report(); got.Persistent.Live != 20*mib+100 || got.Dedicated.Live != 30*mib || got.Live != 51*mib+100 {
			t.Fatalf("got %+v", got)
		}

		at := r.where(w1)
		check(t, own.Free())
		r.get(4 * mib)
		_, err := r.Relocate()
		check(t, err)
		got := r.Report()
		if want := (PoolReport{Usage: Usage{PeakLive: 30 * mib, PeakReserved: 30 * mib}}); got.Dedicated != want {
			t.Errorf("after its block was freed the dedicated pool is %+v", got.Dedicated)
		}
		if r.where(w1) != at || got.Persistent.OutdatedPages != 0 {
			t.Error("growth disturbed a persistent block")
		}
	})
}

func TestReport(t *testing.T) {
	r := newRig(t, 256*mib, Config{WholePages: true})
	r.get(mib)
	check(t, r.get(10*mib).Free())
	r.get(100)
	got := r.Report()
	adaptive := PoolReport{Usage{mib, 11 * mib, 13 * mib, 13 * mib}, 11 * mib, 2, 1}
	small := PoolReport{Usage{100, 100, 8 * mib, 8 * mib}, 8 * mib, 1, 0}
	if got.Adaptive != adaptive || got.Small != small || got.Usage != (Usage{mib + 100, 11 * mib, 21 * mib, 21 * mib}) || got.DriverCalls != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestMisuse(t *testing.T) {
	r := newRig(t, 64*mib, Config{})
	b := r.get(100)
	wantErr(t, b.Unhold(), ErrInvalid)
	check(t, b.Free())
	successor := r.get(100) // has the same record and the same bytes
	wantErr(t, b.Free(), ErrFreed)
	wantErr(t, b.Unhold(), ErrFreed)
	_, err := b.Hold(r.s)
	wantErr(t, err, ErrFreed)
	_, err = b.Guard()
	wantErr(t, err, ErrFreed)
	_, err = r.Alloc(r.s, -1)
	wantErr(t, err, ErrInvalid)
	_, err = r.Alloc(nil, 1)
	wantErr(t, err, ErrInvalid)
	_, err = r.Alloc(r.s, math.MaxInt)
	wantErr(t, err, ErrTooBig)
	wantErr(t, r.SetBudget(0), ErrInvalid)
	_, err = New(r.host, Config{Budget: -1})
	wantErr(t, err, ErrInvalid)
	if got := r.Report().Live; got != 100 {
		t.Errorf("%d bytes are live", got)
	}

	check(t, r.Close())
	_, err = r.Alloc(r.s, 100)
	wantErr(t, err, ErrClosed)
	wantErr(t, successor.Free(), ErrClosed)
	wantErr(t, r.Cleanup(), ErrClosed)
	if st := r.host.Stats(); st.Streams != 1 || st.Events != 0 {
		t.Errorf("left open: %+v", st)
	}
}
