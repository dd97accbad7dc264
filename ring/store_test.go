package ring

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func TestMixedTensorsAndPieces(t *testing.T) {
	type half uint16
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		for name, cfg := range paths {
			r := newRig(t, d, cfg, 4, 1)
			for block := range 4 {
				x := float64(block)
				onDevice, flags := devicetest.Put(t, d, r.s, []float64{x, 4, 5, 6}), []bool{true, false, block == 2}
				check(t, r.Store(r.ctx, r.s, block,
					FromHost(3, flags),
					FromHost(2, []float64{1, 2}, nil).Join(FromDevice[float64](2, onDevice.Slice(16, 16), onDevice.Slice(0, 16))),
					FromHost[int32](7),
					FromHost(1, []half{half(block)}, []half{9}),
				))
				clear(flags) // the caller may reuse and free its memory at once
				check(t, d.Free(onDevice))
			}
			for block := range 4 {
				got := r.fetched(block)
				if !slices.Equal(devicetest.Get[bool](t, r.s, got[0]), []bool{true, false, block == 2}) ||
					!slices.Equal(devicetest.Get[float64](t, r.s, got[1]), []float64{1, 2, 5, 6, float64(block), 4}) ||
					got[2].Len != 0 || !slices.Equal(devicetest.Get[half](t, r.s, got[3]), []half{half(block), 9}) {
					t.Errorf("%s: block %d is wrong", name, block)
				}
				if got[0].Ptr%256 != 0 || got[1].Ptr != got[0].Ptr+256 || got[3].Ptr != got[0].Ptr+512 {
					t.Errorf("%s: the tensors are at %v", name, got)
				}
			}
			check(t, errors.Join(r.pool.Close(), r.arena.Close()))
		}
	})
}

func TestStoreAndFetchCopiesEachPieceOnce(t *testing.T) {
	r, h := onHost(t, host.Config{}, paths["pinned"], 4, 1)
	src := devicetest.Put(t, h, r.s, state(1, 4*kib))
	before := h.Stats()
	tensors, err := r.StoreAndFetch(r.ctx, r.s, 1, FromDevice[byte](kib, src.Slice(0, kib), src.Slice(kib, 3*kib)))
	check(t, err)
	after := h.Stats()
	if after.DownloadedBytes != before.DownloadedBytes+4*kib || after.CopiedBytes != before.CopiedBytes+4*kib || after.UploadedBytes != before.UploadedBytes {
		t.Errorf("the device went from %+v to %+v", before, after)
	}
	check(t, r.consume(r.s, tensors[0], state(1, 4*kib), "the slot"))
}

func TestALayoutUnlikeTheFirstIsRefused(t *testing.T) {
	r, _ := onHost(t, host.Config{}, paths["pinned"], 4, 1)
	good := FromHost(2, state(0, 8))
	check(t, r.Store(r.ctx, r.s, 0, good))
	for want, tensors := range map[string][]Tensor{
		"no tensors":                           nil,
		"2 tensors, but the first block had 1": {good, good},
		"has 3 rows of 2 uint8, but in the first block it had 4 rows of 2 uint8": {FromHost(2, state(0, 6))},
		"has 2 rows of 4 uint8":        {FromHost(4, state(0, 8))},
		"has 4 rows of 2 int8":         {FromHost(2, make([]int8, 8))},
		"piece 1 has 3 bytes":          {FromHost(2, state(0, 2), state(0, 3), state(0, 3))},
		"joined with rows of 1 uint16": {good.Join(FromHost[uint16](1))},
		"a row of 0 values":            {{}},
	} {
		if err := r.Store(r.ctx, r.s, 0, tensors...); !errors.Is(err, ErrLayout) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(t, r.visit(r.Ring, r.s, 0, 0))
}

func TestStoringAgainInvalidatesCopies(t *testing.T) {
	for _, cfg := range paths {
		r, _ := onHost(t, host.Config{CopyBytesPerSecond: 100e6}, cfg, 6, 2)
		r.fill(r.Ring, 0, 64*kib)
		for block := range 6 {
			check(t, r.visit(r.Ring, r.s, block, block+100*min(block, 1)))
			// The next block is in its slot or on its way there.
			check(t, r.Store(r.ctx, r.s, (block+1)%6, FromHost(1, state(100+(block+1)%6, 64*kib))))
		}
		r.pass(r.Ring, 100)
	}
}

func TestFetchedTensorsCanBeStoredBack(t *testing.T) {
	for _, cfg := range paths {
		r, _ := onHost(t, host.Config{}, cfg, 6, 1)
		a, b := state(1, 32*kib), state(2, 32*kib)
		for block := range 6 {
			check(t, r.Store(r.ctx, r.s, block, FromHost(1, a), FromHost(1, b)))
		}
		for _, order := range [][2]int{{0, 1}, {1, 0}} { // in place, then swapped
			for block := range 6 {
				old := r.fetched(block)
				tensors, err := r.StoreAndFetch(r.ctx, r.s, block, FromDevice[byte](1, old[order[0]]), FromDevice[byte](1, old[order[1]]))
				check(t, err)
				check(t, errors.Join(r.consume(r.s, tensors[order[0]], a, "a"), r.consume(r.s, tensors[order[1]], b, "b")))
			}
		}
		for block := range 6 {
			check(t, r.visit(r.Ring, r.s, block, 2))
		}
	}
}

func TestResetReusesMemoryForFewerRows(t *testing.T) {
	for name, cfg := range paths {
		r, h := onHost(t, host.Config{}, cfg, 6, 1)
		store := func(base, n int) {
			for block := range 6 {
				check(t, r.Store(r.ctx, r.s, block, FromHost(1, state(base+block, n)), FromHost(1, state(0, n))))
			}
		}
		store(0, 32*kib)
		at := r.fetched(0)
		before := h.Stats()
		check(t, r.Reset())
		_, err := r.Fetch(r.ctx, r.s, 0)
		wantErr(t, err, ErrNotStored)

		store(10, 1000)
		got := r.fetched(0)
		if after := h.Stats(); after.MemoryCalls != before.MemoryCalls || got[1] != at[1].Slice(0, 1000) {
			t.Errorf("%s: %d driver calls, and tensors at %v after %v", name, after.MemoryCalls-before.MemoryCalls, got, at)
		}
		r.pass(r.Ring, 10)
		r.schedule.transfer.drain()
		uploaded := h.Stats().UploadedBytes
		r.pass(r.Ring, 10)
		r.schedule.transfer.drain()
		if got, want := h.Stats().UploadedBytes-uploaded, (6-len(r.Report().Resident))*2000; got != want {
			t.Errorf("%s: a pass copied %d bytes, want %d", name, got, want)
		}

		check(t, r.Reset())
		store(20, 40*kib)
		r.pass(r.Ring, 20)
		if got := r.Report().RecordBytes; got != 80*kib {
			t.Errorf("%s: records have %d bytes", name, got)
		}
	}
}

func TestReleaseFreesEverything(t *testing.T) {
	for name, cfg := range paths {
		r, h := onHost(t, host.Config{}, cfg, 6, 1)
		for base := range 2 {
			r.fill(r.Ring, base, 64*kib)
			r.pass(r.Ring, base)
			check(t, r.Release())
			if live, pinned := r.arena.Report().Live, h.Stats().PinnedBytes; live != 0 || pinned != 0 || r.Report().RecordBytes != 0 {
				t.Errorf("%s: %d device bytes and %d pinned bytes are left", name, live, pinned)
			}
			_, err := r.Fetch(r.ctx, r.s, 0)
			wantErr(t, err, ErrNotStored)
		}
	}
}

func TestEmptyState(t *testing.T) {
	for _, cfg := range paths {
		r, _ := onHost(t, host.Config{}, cfg, 4, 1)
		r.fill(r.Ring, 0, 0)
		if got := r.fetched(3); len(got) != 1 || got[0].Len != 0 {
			t.Errorf("got %v", got)
		}
	}
}

func TestReleaseDetaches(t *testing.T) {
	r, _ := onHost(t, host.Config{}, paths["pinned"], 4, 1)
	first := r.attach(Options{Name: "prefix"})
	r.fill(first, 0, kib)
	check(t, errors.Join(first.Release(), first.Release()))
	for range 100 {
		check(t, r.attach(Options{}).Release())
	}
	if got := r.pool.Report().Rings; len(got) != 1 || len(r.schedule.rings) != 1 {
		t.Errorf("the report has %d rings", len(got))
	}
	second := r.attach(Options{Name: "prefix"})
	wantErr(t, first.Store(r.ctx, r.s, 0, FromHost(1, state(0, kib))), ErrInvalid)
	r.fill(second, 9, kib)
	r.pass(second, 9)
}
