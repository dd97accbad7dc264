package ring

import (
	"errors"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func residing(bytes int) Config {
	return Config{PinnedBytes: 64 * mib, ResidentBytes: bytes, Copiers: 1}
}

func TestWholeGroupsStaySpreadEvenlyAndAreNotCopied(t *testing.T) {
	r, h := onHost(t, host.Config{}, residing(5*kib), 12, 1)
	r.fill(r.Ring, 0, kib)
	wantResident(t, r.Ring, 2, 3, 8, 9)
	r.pass(r.Ring, 0)
	before := h.Stats().UploadedBytes
	r.pass(r.Ring, 0)
	if got := h.Stats().UploadedBytes - before; got != 8*kib || r.Report().Misses != 1 || r.pool.Report().ResidentBytes != 4*kib {
		t.Errorf("a pass copied %d bytes; %+v", got, r.pool.Report())
	}
}

func TestOnlyWholeGroupsOfAllowedBlocksQualify(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(mib), 7, 1)
	picky := r.attach(Options{MayReside: func(block int) bool { return block != 3 }})
	r.fill(picky, 0, kib)
	wantResident(t, picky, 0, 1, 4, 5)
	r.pass(picky, 0)
}

func TestWeightsComeBeforeState(t *testing.T) {
	for _, weightsFirst := range []bool{true, false} {
		r, _ := onHost(t, host.Config{}, residing(14*kib), 6, 1)
		weights := r.attach(Options{Name: "weights", Priority: 1})
		if weightsFirst {
			r.fill(weights, 50, 2*kib)
			r.fill(r.Ring, 0, kib)
		} else {
			r.fill(r.Ring, 0, kib)
			r.fill(weights, 50, 2*kib)
		}
		wantResident(t, weights, 0, 1, 2, 3, 4, 5)
		if got := r.Report().Resident; len(got) != 2 || r.arena.Report().PeakLive > (14+6)*kib {
			t.Errorf("state has blocks %v on the device, and the peak was %d", got, r.arena.Report().PeakLive)
		}
		r.pool.Evict(1)
		wantResident(t, r.Ring)
		wantResident(t, weights, 0, 1, 2, 3, 4, 5)
		r.pass(weights, 50)
		r.pass(r.Ring, 0)
	}
}

func TestTheBudgetTrimsAtOnceAndGrowsWithoutLosingTheState(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(8*kib), 8, 1)
	r.fill(r.Ring, 0, kib)
	running := r.fetched(2)
	check(t, r.pool.SetResidentBytes(4*kib))
	wantResident(t, r.Ring, 0, 1, 2, 4, 5)
	check(t, r.consume(r.s, running[0], state(2, kib), "the running block"))
	r.pass(r.Ring, 0)
	wantResident(t, r.Ring, 0, 1, 4, 5)

	check(t, r.pool.SetResidentBytes(8*kib))
	r.pass(r.Ring, 0)
	wantResident(t, r.Ring, 0, 1, 2, 3, 4, 5, 6, 7)
	uploaded := r.Report().BytesUploaded
	r.pass(r.Ring, 0)
	if got := r.Report().BytesUploaded - uploaded; got != 0 {
		t.Errorf("a pass of resident blocks copied %d bytes", got)
	}
}

func TestAHopelessAllocationEvictsNothing(t *testing.T) {
	r, _ := onHost(t, host.Config{Capacity: 32 * mib}, residing(8*mib), 8, 1)
	weights, err := r.arena.With(arena.Persistent).Alloc(r.s, 16*mib)
	check(t, err)
	r.fill(r.Ring, 0, mib)
	_, err = r.arena.Alloc(r.s, 20*mib)
	wantErr(t, err, arena.ErrOutOfMemory)
	wantResident(t, r.Ring, 0, 1, 2, 3, 4, 5, 6, 7)
	check(t, weights.Free())
}

func TestEvictedBlocksComeBackWhenThereIsRoom(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(8*mib), 8, 1)
	check(t, r.arena.SetBudget(32*mib))
	r.fill(r.Ring, 0, mib)
	big, err := r.arena.Alloc(r.s, 28*mib)
	check(t, err)
	r.pass(r.Ring, 0)
	r.pass(r.Ring, 0)
	if got := r.Report(); len(got.Resident) != 2 || got.Evictions != 6 {
		t.Errorf("while the memory is taken: %+v", got)
	}
	check(t, big.Free())
	r.pass(r.Ring, 0)
	r.pass(r.Ring, 0)
	wantResident(t, r.Ring, 0, 1, 2, 3, 4, 5, 6, 7)
	if got := r.pool.Report(); got.ResidentBudget != 8*mib || got.ResidentBytes != 8*mib {
		t.Errorf("got %+v", got)
	}
}

func TestMemoryThatEveryPassNeedsIsSeldomTakenBack(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(4*kib), 4, 1)
	r.fill(r.Ring, 0, kib)
	for range 100 {
		r.pool.Evict(mib)
		r.pass(r.Ring, 0)
	}
	if got := r.Report().Evictions; got > 8*4 {
		t.Errorf("%d evictions", got)
	}
}

func TestPressureEvictsAllButTheRunningBlock(t *testing.T) {
	r, _ := onHost(t, host.Config{Capacity: 64 * mib}, residing(12*mib), 6, 1)
	r.fill(r.Ring, 0, 2*mib)
	check(t, r.visit(r.Ring, r.s, 0, 0))
	check(t, r.visit(r.Ring, r.s, 1, 1))
	big, buf, err := r.arena.AllocHeld(r.s, 48*mib) // 4 MiB more than is free
	check(t, errors.Join(err, r.s.Fill(buf, 0)))
	wantResident(t, r.Ring, 0, 1, 4, 5)
	r.pool.Evict(8 * mib)
	wantResident(t, r.Ring, 1)
	if freed, rep := r.pool.Evict(mib), r.pool.Report(); freed != 0 || rep.ResidentBudget != 2*mib || rep.Rings[0].Evictions != 5 {
		t.Errorf("freed %d more; %+v", freed, rep)
	}
	check(t, errors.Join(big.Free(), r.arena.Cleanup()))
	r.pass(r.Ring, 0)
}

func TestEvictedBytesLowerTheNextPlan(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(6*kib), 6, 1)
	r.fill(r.Ring, 0, kib)
	if freed := r.pool.Evict(1); freed != 2*kib || r.arena.Report().Live != 6*kib {
		t.Errorf("freed %d bytes, and %d are live", freed, r.arena.Report().Live)
	}
	check(t, r.Reset())
	r.fill(r.Ring, 0, kib)
	wantResident(t, r.Ring, 0, 1, 4, 5)
}

func TestABudgetBeyondTheDeviceEvictsNoBetterRing(t *testing.T) {
	r, _ := onHost(t, host.Config{Capacity: 32 * mib}, residing(1<<40), 8, 1)
	weights := r.attach(Options{Priority: 1})
	r.fill(weights, 0, 2*mib)
	r.fill(r.Ring, 0, mib)
	if w, s := weights.Report(), r.Report(); len(w.Resident) != 8 || len(s.Resident) != 6 {
		t.Errorf("weights %v, state %v", w.Resident, s.Resident)
	}
}

func TestGraphsReadSlotsOnly(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		r := newRig(t, open(), residing(4*kib), 8, 1)
		second := r.attach(Options{Priority: -1})
		r.fill(r.Ring, 0, kib)
		r.fill(second, 30, kib)
		wantResident(t, r.Ring, 2, 3, 6, 7)
		out := devicetest.Alloc(t, r.dev, 2*kib)
		var graphs []*Graph
		for _, block := range []int{2, 3} {
			g, err := r.schedule.Capture(r.s, func() error {
				if freed := r.pool.Evict(mib); freed != 0 {
					t.Errorf("evicted %d bytes while recording", freed)
				}
				a := r.fetched(block)
				b, err := second.Fetch(r.ctx, r.s, block)
				check(t, err)
				return errors.Join(r.s.Copy(out.Slice(0, kib), a[0]), r.s.Copy(out.Slice(kib, kib), b[0]))
			})
			check(t, err)
			graphs = append(graphs, g)
		}
		for pass := range 3 {
			for block := range 8 {
				check(t, graphs[block%2].Replay(r.ctx, r.s, block))
				check(t, r.consume(r.s, out, append(state(block, kib), state(30+block, kib)...), "a replay"))
			}
			if pass == 1 {
				r.pool.Evict(mib)
			}
		}
		r.verify()
		if misses := r.Report().Misses; misses > 3 {
			t.Errorf("%d misses", misses)
		}
		check(t, errors.Join(graphs[0].Close(), graphs[1].Close(), r.pool.Close(), r.arena.Close()))
	})
}

func TestGraphMisuse(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(4*kib), 4, 1)
	r.fill(r.Ring, 0, kib)
	fetch := func(block int) error {
		_, err := r.Fetch(r.ctx, r.s, block)
		return err
	}
	_, err := r.s.Capture(func() error { return fetch(0) })
	wantErr(t, err, ErrGraph)
	_, err = r.schedule.Capture(r.s, func() error { return errors.Join(fetch(0), fetch(2)) })
	wantErr(t, err, ErrGraph)
	_, err = r.schedule.Capture(r.s, func() error { return r.Store(r.ctx, r.s, 0, FromHost(1, state(0, kib))) })
	wantErr(t, err, ErrGraph)

	g, err := r.schedule.Capture(r.s, func() error { return fetch(0) })
	check(t, err)
	wantErr(t, g.Replay(r.ctx, r.s, 1), ErrGraph)
	check(t, r.Reset())
	r.fill(r.Ring, 0, kib/2)
	check(t, errors.Join(g.Replay(r.ctx, r.s, 2), r.Reset()))
	r.fill(r.Ring, 0, 2*kib)
	wantErr(t, g.Replay(r.ctx, r.s, 2), ErrGraph)
}
