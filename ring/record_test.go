package ring

import (
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
)

func pinnedBlocks(r *Ring) (blocks []int) {
	for block, rec := range r.records {
		if rec.pinned {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func TestStagingComesFirstThenRecordsSpreadEvenly(t *testing.T) {
	r, h := onHost(t, host.Config{}, Config{PinnedBytes: 8 * mib, Copiers: 1}, 12, 1)
	second := r.attach(Options{Name: "second"})
	r.fill(r.Ring, 0, 1200*kib)
	r.fill(second, 30, 200*kib)
	if got := pinnedBlocks(r.Ring); !slices.Equal(got, []int{2, 6, 10}) {
		t.Errorf("the first ring pinned blocks %v", got)
	}
	if got := pinnedBlocks(second); !slices.Equal(got, []int{3, 9}) {
		t.Errorf("the second ring pinned blocks %v", got)
	}
	rep := r.pool.Report()
	if rep.StagingBytes != 4*mib || rep.PinnedBytes != 4*mib+4000*kib || rep.PinnedBytes != h.Stats().PinnedBytes || rep.PinError != nil ||
		rep.Rings[0].PinnedRecords != 3 || rep.Rings[0].StagedRecords != 9 || rep.Rings[1].StagedRecords != 10 {
		t.Errorf("got %+v", rep)
	}
	r.pass(second, 30)
}

func TestResidentBlocksTakeNoPinnedMemory(t *testing.T) {
	r, _ := onHost(t, host.Config{}, Config{PinnedBytes: 64 * mib, ResidentBytes: 2 * kib, Copiers: 1}, 6, 1)
	r.fill(r.Ring, 0, kib)
	if got := pinnedBlocks(r.Ring); !slices.Equal(got, []int{0, 1, 4, 5}) {
		t.Errorf("pinned blocks %v", got)
	}
}

func TestWithoutPinningCopiesAreSynchronous(t *testing.T) {
	for _, budget := range []int{0, 64 * mib} {
		r, h := onHost(t, host.Config{PinnedCapacity: -1}, Config{PinnedBytes: budget}, 4, 1)
		r.fill(r.Ring, 0, 64*kib)
		r.pass(r.Ring, 0)
		rep := r.pool.Report()
		if rep.Rings[0].SynchronousRecords != 4 || rep.PinnedBytes != 0 || errors.Is(rep.PinError, device.ErrOutOfMemory) != (budget > 0) ||
			h.Stats().UploadedBytes != 4*64*kib {
			t.Errorf("got %+v", rep)
		}
	}
}

func TestPinningThatFailsHalfwayThroughTheBudget(t *testing.T) {
	blocks := 64 // of 8 MiB, through two slots
	if testing.Short() {
		blocks = 4
	}
	r, h := onHost(t, host.Config{Capacity: 16 * mib, PinnedCapacity: 8 * mib, CopyBytesPerSecond: 1e9}, Config{PinnedBytes: 16 * mib, Copiers: 4}, blocks, 1)
	var want, got uint32
	pattern := state(0, 8*mib+blocks)
	for block := range blocks {
		want = crc32.Update(want, crc32.IEEETable, pattern[block:][:8*mib])
		check(t, r.Store(r.ctx, r.s, block, FromHost(1, pattern[block:][:8*mib])))
	}
	checksum := &device.Kernel{Name: "checksum", Twin: func(c *device.Call) { got = crc32.Update(got, crc32.IEEETable, c.Memory[0]) }}
	for block := range blocks {
		check(t, r.s.Launch(checksum, device.Cover(1, 1), device.In(r.fetched(block)[0])))
	}
	check(t, r.s.Sync(r.ctx))
	rep := r.pool.Report()
	if got != want || rep.PinnedBytes != 8*mib || rep.StagingBytes != 8*mib || rep.Rings[0].StagedRecords != blocks || h.Stats().PeakDeviceBytes != 16*mib {
		t.Errorf("checksum %x, want %x; %+v", got, want, rep)
	}

	// With a budget that the device will not honour, the report has the truth.
	r, _ = onHost(t, host.Config{PinnedCapacity: 8 * mib}, Config{PinnedBytes: 16 * mib, Copiers: 1}, 8, 1)
	r.fill(r.Ring, 0, mib)
	r.pass(r.Ring, 0)
	if rep := r.pool.Report(); rep.PinnedBytes != 8*mib || rep.PinError == nil || !slices.Equal(pinnedBlocks(r.Ring), []int{1, 3, 5, 7}) {
		t.Errorf("got %+v with blocks %v pinned", rep, pinnedBlocks(r.Ring))
	}
}
