package ring

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

var seeds = flag.Uint64("seeds", 3, "how many random runs to make of each path")

// change fetches a block, fills its tensor in place and stores it back.
func (r *rig) change(s device.Stream, block int, value byte) error {
	tensors, err := r.Fetch(r.ctx, s, block)
	if err != nil {
		return err
	}
	return errors.Join(s.Fill(tensors[0], value), r.Store(r.ctx, s, block, FromDevice[byte](1, tensors[0])))
}

func (r *rig) wantStored(block, tensor int, want []byte) {
	r.tb.Helper()
	got, err := Read[byte](r.ctx, r.Ring, block, tensor, nil)
	check(r.tb, err)
	if !bytes.Equal(got, want) {
		r.tb.Fatalf("tensor %d of block %d is wrong on the host", tensor, block)
	}
}

func TestChangesInPlaceReachTheHost(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		for _, cfg := range paths {
			r := newRig(t, d, cfg, 6, 1)
			r.fill(r.Ring, 0, 64*kib)
			for i := range 12 {
				check(t, r.change(r.s, i%6, byte(i)))
			}
			for block := range 6 {
				want := bytes.Repeat([]byte{byte(6 + block)}, 64*kib)
				r.wantStored(block, 0, want)
				check(t, r.consume(r.s, r.fetched(block)[0], want, "a changed block"))
			}
			r.verify()
			check(t, errors.Join(r.pool.Close(), r.arena.Close()))
		}
	})
}

func TestWriteBackDoesNotWaitForTheDevice(t *testing.T) {
	for _, cfg := range []Config{paths["pinned"], {PinnedBytes: 4 * mib, Copiers: 1, ResidentBytes: 4 * kib}} {
		r, h := onHost(t, host.Config{}, paths["pinned"], 8, 1)
		r.fill(r.Ring, 0, kib)
		check(t, r.pool.SetResidentBytes(cfg.ResidentBytes))
		before := h.Stats().Syncs
		for i := range 24 {
			check(t, r.change(r.s, 7-i%8, 1))
		}
		if got, rep := h.Stats().Syncs-before, r.Report(); got != 0 || rep.BytesWrittenBack != 24*kib || rep.Misses != 1 {
			t.Errorf("%d waits on the host; %+v", got, rep)
		}
	}
}

// With two slots, a pass is as fast as its kernels only if an upload never waits
// for the download of the block that had its slot.
func TestUploadsAndKernelsGoOnDuringAWriteBack(t *testing.T) {
	r, _ := onHost(t, host.Config{}, paths["pinned"], 4, 1)
	r.fill(r.Ring, 0, kib)
	check(t, r.change(r.s, 3, 1))
	check(t, r.schedule.transfer.back.Sync(r.ctx))
	release := block(t, r.schedule.transfer.back)
	check(t, r.change(r.s, 0, 1))
	check(t, r.visit(r.Ring, r.s, 1, 1))
	check(t, r.visit(r.Ring, r.s, 2, 2))
	check(t, r.s.Sync(r.ctx)) // would hang
	release()
}

func TestStoringOneTensorCopiesOnlyThat(t *testing.T) {
	for name, cfg := range paths {
		r, h := onHost(t, host.Config{}, cfg, 6, 1)
		for block := range 6 {
			check(t, r.Store(r.ctx, r.s, block, FromHost(1, state(1, 60*kib)), FromHost(1, state(2, kib)), FromHost(1, []int32{3})))
		}
		before := h.Stats().DownloadedBytes
		for block := range 6 {
			old := r.fetched(block)
			check(t, errors.Join(r.s.Fill(old[1], 9), r.StoreTensor(r.ctx, r.s, block, 1, FromDevice[byte](1, old[1]))))
			check(t, r.StoreTensor(r.ctx, r.s, block, 2, FromHost(1, []int32{int32(block)})))
			check(t, r.consume(r.s, old[0], state(1, 60*kib), "a tensor that was not stored"))
		}
		for block := range 6 {
			r.wantStored(block, 0, state(1, 60*kib))
			r.wantStored(block, 1, bytes.Repeat([]byte{9}, kib))
			if got, err := Read(r.ctx, r.Ring, block, 2, []int32{-1}); err != nil || !slices.Equal(got, []int32{-1, int32(block)}) {
				t.Errorf("%s: read %v, error %v", name, got, err)
			}
		}
		if got := h.Stats().DownloadedBytes - before; got != 6*kib {
			t.Errorf("%s: downloaded %d bytes", name, got)
		}
	}
}

func TestMisuseOfOneTensor(t *testing.T) {
	r, _ := onHost(t, host.Config{}, Config{}, 4, 1)
	one := FromHost(1, []int32{1})
	read := func(block, tensor int) error {
		_, err := Read[float32](r.ctx, r.Ring, block, tensor, nil)
		return err
	}
	wantErr(t, r.StoreTensor(r.ctx, r.s, 0, 0, one), ErrNotStored)
	check(t, r.Store(r.ctx, r.s, 0, one))
	wantErr(t, r.StoreTensor(r.ctx, r.s, 0, 1, one), ErrInvalid)
	wantErr(t, r.StoreTensor(r.ctx, r.s, 0, -1, one), ErrInvalid)
	wantErr(t, r.StoreTensor(r.ctx, r.s, 0, 0, FromHost(1, []int32{1, 2})), ErrLayout)
	wantErr(t, read(1, 0), ErrNotStored)
	wantErr(t, read(4, 0), ErrInvalid)
	wantErr(t, read(0, 1), ErrInvalid)
	wantErr(t, read(0, 0), ErrLayout)
	wantErr(t, r.Discard(-1), ErrInvalid)
	wantErr(t, r.schedule.SetOrder([]int{0, 4}), ErrInvalid)
}

func TestAFailedStoreLeavesOneState(t *testing.T) {
	for _, cfg := range []Config{paths["pinned"], paths["file"], residing(mib)} {
		r, _ := onHost(t, host.Config{}, cfg, 4, 1)
		r.fill(r.Ring, 0, kib)
		canceled, cancel := context.WithCancel(r.ctx)
		cancel()
		tensor := r.fetched(0)[0]
		check(t, r.s.Fill(tensor, 2))
		wantErr(t, r.Store(canceled, r.s, 0, FromDevice[byte](1, tensor)), context.Canceled)
		check(t, r.visit(r.Ring, r.s, 0, 0))
		r.wantStored(0, 0, state(0, kib))
		r.pass(r.Ring, 0)
		check(t, r.pool.SetResidentBytes(0))
		r.pass(r.Ring, 0)
	}
}

func TestAFailedStoreMayBeRepeatedWithTheSameTensors(t *testing.T) {
	for _, cfg := range []Config{paths["pinned"], residing(mib)} {
		r, _ := onHost(t, host.Config{}, cfg, 4, 1)
		r.fill(r.Ring, 0, kib)
		tensor := r.fetched(0)[0]
		check(t, r.s.Fill(tensor, 2))
		wantErr(t, r.Store(r.ctx, r.s, 0, FromDevice[int8](1, tensor)), ErrLayout)
		check(t, r.Store(r.ctx, r.s, 0, FromDevice[byte](1, tensor)))
		check(t, r.consume(r.s, r.fetched(0)[0], bytes.Repeat([]byte{2}, kib), "the stored block"))
	}
}

func TestAGraphsChangesAreStoredFromItsSlots(t *testing.T) {
	r, _ := onHost(t, host.Config{}, residing(2*kib), 6, 1)
	r.fill(r.Ring, 0, kib)
	var graphs [2]*Graph
	var slots [2]device.Buffer
	for slot := range graphs {
		var err error
		graphs[slot], err = r.schedule.Capture(r.s, func() error {
			slots[slot] = r.fetched(slot)[0]
			return r.s.Launch(addOne, device.Cover(1, 1), device.InOut(slots[slot]))
		})
		check(t, err)
	}
	for i := range 18 {
		check(t, graphs[i%2].Replay(r.ctx, r.s, i%6))
		check(t, r.Store(r.ctx, r.s, i%6, FromDevice[byte](1, slots[i%2])))
	}
	r.pass(r.Ring, 3)
	r.wantStored(2, 0, state(5, kib))
}

func TestWithNoRoomForASnapshotStoresWait(t *testing.T) {
	r, _ := onHost(t, host.Config{Capacity: 4 * mib}, Config{PinnedBytes: 32 * mib, Copiers: 1}, 4, 1)
	r.fill(r.Ring, 0, 2*mib)
	check(t, errors.Join(r.change(r.s, 0, 1), r.change(r.s, 1, 1)))
	r.wantStored(0, 0, bytes.Repeat([]byte{1}, 2*mib))
	if got := r.Report().BytesWrittenBack; got != 0 {
		t.Errorf("%d bytes were written back", got)
	}
}

func TestAnyAnnouncedOrderIsCopiedAhead(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	orders := [][]int{{0, 2, 4, 6}, {0, 1, 2, 3, 3, 2, 1, 0}, {5, 0, 5, 1, 5, 3}, {7}, rng.Perm(12), rng.Perm(12), rng.Perm(12)}
	for _, order := range orders {
		for window := 1; window <= 3; window++ {
			r, _ := onHost(t, host.Config{}, paths["pinned"], 12, window)
			r.fill(r.Ring, 0, kib)
			check(t, r.schedule.SetOrder(order))
			for _, block := range slices.Repeat(order, 3) {
				check(t, r.visit(r.Ring, r.s, block, block))
			}
			if rep := r.Report(); rep.Misses != 1 || rep.BytesUploaded > int64(3*len(order)+window)*kib {
				t.Errorf("order %v, window %d: %+v", order, window, rep)
			}
		}
	}
}

func TestRecordsBeyondHostMemoryGoToAFile(t *testing.T) {
	dir := t.TempDir()
	cfg := Config{PinnedBytes: 256 * kib, Copiers: 1, PageableBytes: 200 * kib, SpillDir: dir, ResidentBytes: 128 * kib}
	r, _ := onHost(t, host.Config{}, cfg, 16, 1)
	r.fill(r.Ring, 0, 64*kib)
	r.pass(r.Ring, 0)
	rep, inMemory := r.pool.Report(), 0
	for _, rec := range r.records {
		inMemory += len(rec.bytes)
	}
	if got := rep.Rings[0]; got.PinnedRecords != 2 || got.StagedRecords != 3 || got.FileRecords != 11 || rep.PageableBytes != 192*kib || inMemory != 5*64*kib {
		t.Errorf("%d bytes of records are in memory; %+v", inMemory, rep)
	}
	if names, err := os.ReadDir(dir); err != nil || len(names) != 0 {
		t.Errorf("a killed process would leave %v; error %v", names, err)
	}
	check(t, r.Release())
	if got := r.pool.Report().PageableBytes; got != 0 {
		t.Errorf("%d pageable bytes are left", got)
	}
	for _, bad := range []Config{{SpillDir: dir + "/missing"}, {PageableBytes: 1}, {SpillDir: dir, PageableBytes: -1}} {
		_, err := NewPool(r.arena, bad)
		wantErr(t, err, ErrInvalid)
	}
}

func TestAFileThatFailsLosesNoState(t *testing.T) {
	r, _ := onHost(t, host.Config{}, Config{PinnedBytes: 32 * kib, SpillDir: t.TempDir()}, 4, 1)
	r.fill(r.Ring, 0, 64*kib)
	broken, err := os.Open(os.DevNull) // cannot be written, and has nothing to read
	check(t, err)
	defer broken.Close()
	good := r.spill.file
	use := func(f *os.File) {
		r.schedule.drain()
		r.spill.file = f
	}
	r.fetched(0)
	use(broken)
	check(t, r.change(r.s, 0, 7)) // stored, though its write-back fails
	_, errRead := Read[byte](r.ctx, r.Ring, 0, 0, nil)
	errStore := r.Store(r.ctx, r.s, 3, FromHost(1, state(9, 64*kib)))
	_, errFetch := r.Fetch(r.ctx, r.s, 2)
	if errRead == nil || errStore == nil || errFetch == nil {
		t.Errorf("got errors %v, %v and %v", errRead, errStore, errFetch)
	}
	use(good)
	check(t, r.Discard(3)) // its copy ahead has failed too
	r.wantStored(0, 0, bytes.Repeat([]byte{7}, 64*kib))
	check(t, errors.Join(r.visit(r.Ring, r.s, 2, 2), r.visit(r.Ring, r.s, 3, 3)))
}

var addOne = &device.Kernel{Name: "add-one", Twin: func(c *device.Call) {
	for i := range c.Memory[0] {
		c.Memory[0][i]++
	}
}}

// A trainer applies steps that are wrong if they are applied twice or lost.
type trainer struct {
	*rig
	rng   *rand.Rand
	steps [][2]int // by block and tensor: how many have been stored
	temp  device.Buffer
}

const trainedBytes = 20 * kib

func (w *trainer) want(block, tensor int) []byte {
	want := state(2*block+tensor, trainedBytes)
	for i := range want {
		want[i] += byte(w.steps[block][tensor])
	}
	return want
}

// step changes one block in one of the ways that there are.
func (w *trainer) step(s device.Stream, block int) error {
	t, err := w.Fetch(w.ctx, s, block)
	if err != nil {
		return err
	}
	for i := range t {
		if err := w.consume(s, t[i], w.want(block, i), fmt.Sprint("block ", block)); err != nil {
			return err
		}
	}
	i, way := w.rng.IntN(2), w.rng.IntN(7)
	if way == 0 {
		return nil
	}
	if err := s.Launch(addOne, device.Cover(1, 1), device.InOut(t[i])); err != nil {
		return err
	}
	tensors := []Tensor{FromDevice[byte](1, t[0]), FromDevice[byte](1, t[1])}
	w.steps[block][i]++
	switch w.rng.IntN(5) {
	case 0:
		tensors[i] = FromHost(1, w.want(block, i))
	case 1:
		tensors[i] = FromDevice[byte](1, w.temp)
		defer func() { check(w.tb, w.dev.Sync()) }() // for the next stream that uses it
		err = s.Copy(w.temp, t[i])
	}
	switch {
	case err != nil || way == 1:
		w.steps[block][i]--
		return errors.Join(err, w.Discard(block))
	case way < 4:
		err = w.Store(w.ctx, s, block, tensors...)
	case way < 6:
		err = w.StoreTensor(w.ctx, s, block, i, tensors[i])
	default:
		_, err = w.StoreAndFetch(w.ctx, s, block, tensors...)
	}
	if e, ok := errors.AsType[*Error](err); ok && e.Op == "store" {
		w.steps[block][i]--
	}
	return err
}

func (w *trainer) train(faulty *devicetest.Faulty) {
	streams, order := []device.Stream{w.s, devicetest.Stream(w.tb, faulty)}, w.rng.Perm(len(w.steps))
	last, handover := w.s, devicetest.Event(w.tb, w.dev, device.Plain)
	defer handover.Close()
	for i := range 150 {
		if w.rng.IntN(4) == 0 {
			faulty.FailAt(1 + w.rng.IntN(30))
		}
		block, s := order[i%len(order)], streams[w.rng.IntN(5)/4]
		// Ordering its own changes after its own reads is the caller's job.
		if s != last {
			faulty.FailAt(0)
			check(w.tb, errors.Join(last.Record(handover), s.Wait(handover)))
		}
		last = s
		var err error
		switch w.rng.IntN(30) {
		case 0:
			err = w.schedule.SetOrder(order)
		case 1:
			order = w.rng.Perm(len(order))
		case 2:
			w.pool.Evict(w.rng.IntN(100 * kib))
		case 3, 4:
			err = w.pool.SetResidentBytes(w.rng.IntN(400 * kib))
		case 5, 6:
			var got []byte
			got, err = Read(w.ctx, w.Ring, block, 1, got)
			if err == nil && !bytes.Equal(got, w.want(block, 1)) {
				w.tb.Errorf("step %d: block %d is wrong on the host", i, block)
			}
		}
		err = errors.Join(err, w.step(s, block))
		if w.rng.IntN(5) == 0 {
			err = errors.Join(err, w.step(s, block))
		}
		if err != nil && !errors.Is(err, devicetest.ErrInjected) {
			w.tb.Fatalf("step %d: %v", i, err)
		}
	}
	faulty.FailAt(0)
}

func TestEveryStepAppliesOnceWhateverFails(t *testing.T) {
	for name, cfg := range paths {
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				h := devicetest.Host(t, host.Config{})
				faulty, blocks := devicetest.NewFaulty(h), []int{6, 7, 2, 9}[seed%4]
				w := &trainer{newRig(t, faulty, cfg, blocks, 1+int(seed%3)/2), rand.New(rand.NewPCG(seed, 5)), make([][2]int, blocks), devicetest.Alloc(t, h, trainedBytes)}
				defer w.schedule.drain()
				w.dev = h // the test's own calls must not fail
				for block := range blocks {
					check(t, w.Store(w.ctx, w.s, block, FromHost(1, w.want(block, 0)), FromHost(1, w.want(block, 1))))
				}
				w.train(faulty)
				for block := range blocks {
					w.wantStored(block, 0, w.want(block, 0))
				}
				w.close(h)
			})
		}
	}
}
