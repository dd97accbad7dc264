package ring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var check = devicetest.Check

// The ways in which a record of 64 KiB reaches the device.
var paths = map[string]Config{
	"pinned":        {PinnedBytes: 4 * mib, Copiers: 1},
	"staged":        {PinnedBytes: 32 * kib, Copiers: 2},
	"synchronous":   {},
	"file":          {PinnedBytes: 32 * kib, Copiers: 2, SpillDir: os.TempDir(), PageableBytes: 100 * kib},
	"unstaged file": {SpillDir: os.TempDir()},
	"mixed":         {PinnedBytes: 256 * kib, ResidentBytes: 128 * kib, Copiers: 3},
}

// A rig is a pool with one schedule and one ring, and a stream to compute on.
type rig struct {
	*Ring
	tb    testing.TB
	ctx   context.Context
	dev   device.Device
	arena *arena.Arena
	s     device.Stream
	reads []read
}

// A read is work on fetched tensors whose result has not been checked yet.
type read struct {
	stream device.Stream
	got    device.Buffer
	want   []byte
	what   string
}

func newRig(tb testing.TB, d device.Device, cfg Config, blocks, window int) *rig {
	tb.Helper()
	r := &rig{tb: tb, ctx: tb.Context(), dev: d, s: devicetest.Stream(tb, d)}
	var err error
	r.arena, err = arena.New(d, arena.Config{})
	check(tb, err)
	pool, err := NewPool(r.arena, cfg)
	check(tb, err)
	schedule, err := pool.NewSchedule(blocks, window)
	check(tb, err)
	r.Ring, err = schedule.Attach(Options{})
	check(tb, err)
	return r
}

// onHost returns a rig whose reads are checked when the test ends, and which
// must then leave nothing behind.
func onHost(t *testing.T, hostCfg host.Config, cfg Config, blocks, window int) (*rig, *host.Device) {
	t.Helper()
	h := devicetest.Host(t, hostCfg)
	r := newRig(t, h, cfg, blocks, window)
	t.Cleanup(func() { r.close(h) })
	return r, h
}

func (r *rig) close(h *host.Device) {
	r.tb.Helper()
	r.verify()
	check(r.tb, r.pool.Close())
	st := h.Stats()
	if live := r.arena.Report().Persistent.Live; live != 0 || st.PinnedBytes != 0 || st.Events != 1 { // the arena's
		r.tb.Errorf("left behind: %d bytes in the arena, and %+v", live, st)
	}
	if rep := r.pool.Report(); rep.PinnedBytes != 0 || rep.ResidentBytes != 0 || len(rep.Rings) != 0 {
		r.tb.Errorf("a closed pool reports %+v", rep)
	}
	check(r.tb, r.arena.Close())
}

// state returns n bytes that differ from those of any other small id.
func state(id, n int) []byte {
	period := make([]byte, 251) // a prime, so that no two chunks are alike
	for i := range period {
		period[i] = byte(id + i)
	}
	return bytes.Repeat(period, n/len(period)+1)[:n:n]
}

// fill stores state(base+block, n) in every block.
func (r *rig) fill(ring *Ring, base, n int) {
	r.tb.Helper()
	for block := range ring.schedule.blocks {
		check(r.tb, ring.Store(r.ctx, r.s, block, FromHost(1, state(base+block, n))))
	}
}

// consume queues work on s that reads a tensor, and does not wait for it.
func (r *rig) consume(s device.Stream, tensor device.Buffer, want []byte, what string) error {
	got, err := r.dev.Alloc(tensor.Len)
	if err != nil {
		return err
	}
	if err := s.Copy(got, tensor); err != nil {
		return errors.Join(err, r.dev.Free(got))
	}
	r.reads = append(r.reads, read{s, got, want, what})
	return nil
}

// visit fetches a block and consumes it, expecting state(id).
func (r *rig) visit(ring *Ring, s device.Stream, block, id int) error {
	tensors, err := ring.Fetch(r.ctx, s, block)
	if err != nil {
		return err
	}
	return r.consume(s, tensors[0], state(id, tensors[0].Len), fmt.Sprint("block ", block))
}

func (r *rig) pass(ring *Ring, base int) {
	r.tb.Helper()
	for block := range ring.schedule.blocks {
		check(r.tb, r.visit(ring, r.s, block, base+block))
	}
}

func (r *rig) verify() {
	r.tb.Helper()
	for i, read := range r.reads {
		if !bytes.Equal(devicetest.Get[byte](r.tb, read.stream, read.got), read.want) {
			r.tb.Errorf("read %d, of %s, saw the wrong bytes", i, read.what)
		}
		check(r.tb, r.dev.Free(read.got))
	}
	r.reads = nil
}

func (r *rig) attach(options Options) *Ring {
	ring, err := r.schedule.Attach(options)
	check(r.tb, err)
	return ring
}

func (r *rig) fetched(block int) []device.Buffer {
	r.tb.Helper()
	tensors, err := r.Fetch(r.ctx, r.s, block)
	check(r.tb, err)
	return slices.Clone(tensors)
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantResident(t *testing.T, r *Ring, want ...int) {
	t.Helper()
	if got := r.Report().Resident; !slices.Equal(got, want) {
		t.Fatalf("ring %s has blocks %v on the device, want %v", r.options.Name, got, want)
	}
}
