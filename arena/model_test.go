package arena

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
)

// A modelBlock is what a user knows about a block.
type modelBlock struct {
	Block
	stream device.Stream // the one that last used it
	value  byte
	held   bool
	at     device.Buffer // while it is held or guarded
	guard  *Guard
}

// A user makes random calls, and checks what the arena promises about them.
type user struct {
	t       *testing.T
	arena   *Arena
	rng     *rand.Rand
	streams []device.Stream
	blocks  []*modelBlock
	largest float64 // of the next block; it grows
	scale   int     // multiplies sizes, on a device that has no bytes to check
}

// ok reports whether a call succeeded. Only refusals and injected failures may stop one.
func (u *user) ok(err error) bool {
	if err != nil && !full(err) && !errors.Is(err, ErrForbidden) && !errors.Is(err, devicetest.ErrInjected) {
		u.t.Errorf("unexpected error: %v", err)
	}
	return err == nil
}

// must repeats a call that an injected failure may have stopped.
func (u *user) must(call func() error) {
	if !u.ok(call()) {
		if err := call(); err != nil {
			u.t.Errorf("failed twice: %v", err)
		}
	}
}

func (u *user) hold(b *modelBlock) (buf device.Buffer) {
	u.must(func() (err error) { buf, err = b.Hold(b.stream); return err })
	if (b.held || b.guard != nil) && buf != b.at {
		u.t.Errorf("a fixed block moved from %v to %v", b.at, buf)
	}
	b.at = buf
	return buf
}

func (u *user) alloc() {
	u.largest = min(u.largest*1.01, 3*mib)
	n := int(u.largest*math.Pow(u.rng.Float64(), 3)) * max(u.scale, 1)
	a := u.arena.With([]Mode{Persistent, Dedicated, Pooled}[min(u.rng.IntN(20), 2)])
	b := &modelBlock{stream: u.streams[u.rng.IntN(len(u.streams))], value: byte(u.rng.Uint32())}
	var err error
	switch u.rng.IntN(8) {
	case 0:
		b.Block, err = a.TryAlloc(b.stream, n)
	case 1:
		b.Block, err = a.Carve(n)
	default:
		b.Block, err = a.Alloc(b.stream, n)
	}
	if !u.ok(err) {
		return
	}
	b.stream = u.streams[u.rng.IntN(len(u.streams))]
	buf, err := b.Hold(b.stream)
	if !u.ok(err) {
		u.must(b.Free)
		return
	}
	u.must(func() error { return b.stream.Fill(buf, b.value) })
	u.must(b.Unhold)
	u.blocks = append(u.blocks, b)
}

func (u *user) verify(b *modelBlock) {
	if u.scale > 0 {
		return
	}
	buf, got := u.hold(b), make([]byte, b.Len())
	u.must(func() error { return b.stream.Download(got, buf) })
	u.must(b.Unhold)
	if bytes.Count(got, []byte{b.value}) != len(got) {
		u.t.Errorf("the block at %v has lost its bytes", buf)
	}
}

func (u *user) step() {
	action := u.rng.IntN(100)
	if action < 42 || len(u.blocks) == 0 {
		u.alloc()
		return
	}
	i := u.rng.IntN(len(u.blocks))
	switch b := u.blocks[i]; {
	case action < 76:
		u.must(b.Free)
		if b.guard != nil {
			b.guard.Release()
		}
		u.blocks = slices.Delete(u.blocks, i, i+1)
	case action < 82 && b.held:
		b.held = false
		u.must(b.Unhold)
	case action < 82:
		u.hold(b)
		b.held = true
	case action < 88 && b.guard != nil:
		b.guard.Release()
		b.guard = nil
	case action < 84:
		u.must(func() (err error) { b.guard, err = b.Guard(); return err })
		g := b.guard
		b.guard = nil
		u.hold(b)
		u.must(b.Unhold)
		b.guard = g
	case action < 90:
		buf := u.hold(b)
		b.value++
		u.must(func() error { return b.stream.Fill(buf, b.value) })
		u.must(b.Unhold)
	case action < 94:
		u.verify(b)
	case action < 97:
		_, err := u.arena.Relocate()
		u.ok(err)
	case action < 98:
		u.ok(u.arena.Cleanup())
	default:
		lift := u.arena.Restrict(Updates(1 + u.rng.IntN(2)))
		u.alloc()
		lift()
	}
}

func (u *user) wantNoOverlap() {
	for i, b := range u.blocks {
		for _, c := range u.blocks[:i] {
			if b.rec.buffer().Overlaps(c.rec.buffer()) {
				u.t.Fatalf("%v overlaps %v", b.rec.buffer(), c.rec.buffer())
			}
		}
	}
}

var seeds = flag.Uint64("seeds", 12, "how many random runs each model test makes")

func modelSeeds() uint64 {
	if testing.Short() {
		return 4
	}
	return *seeds
}

// TestModelAtScale has blocks of up to 3 GiB, and so chunks of many sizes.
func TestModelAtScale(t *testing.T) {
	for seed := range modelSeeds() {
		capacity := []int{10 << 30, 20<<30 + 12345, 1 << 40}[seed%3]
		r := onLedger(t, capacity, Config{})
		u := &user{t: t, arena: r.Arena, rng: rand.New(rand.NewPCG(seed, 2)), largest: 10, scale: 1 << 10}
		u.streams = []device.Stream{r.s, devicetest.Stream(t, r.dev)}
		for i := 0; i < 2000 && !t.Failed(); i++ {
			u.step()
			audit(t, r.heap)
			if available, _ := r.dev.Available(); capacity-available != r.Report().Reserved {
				t.Fatalf("seed %d: the device has given %d bytes; %+v", seed, capacity-available, r.Report().Usage)
			}
		}
		u.wantNoOverlap()
	}
}

func TestModel(t *testing.T) {
	for seed := range modelSeeds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			capacity := []int{20 * mib, 40 * mib, 1024 * mib}[seed%3]
			r := newRig(t, capacity, Config{WholePages: seed%2 == 1})
			u := &user{t: t, arena: r.Arena, rng: rand.New(rand.NewPCG(seed, 0)), largest: 200 << 10}
			u.streams = []device.Stream{r.s, devicetest.Stream(t, r.faulty), devicetest.Stream(t, r.faulty)}
			for i := 0; i < 1000 && !t.Failed(); i++ {
				if i%10 == 0 {
					r.faulty.FailAt(u.rng.IntN(20))
				}
				u.step()
				audit(t, r.heap)
				u.wantNoOverlap()
				if got, want := r.host.Stats().DeviceBytes, r.Report().Reserved; got != want {
					t.Fatalf("the device has given %d bytes, and the arena reports %d", got, want)
				}
			}
			for _, b := range u.blocks {
				u.verify(b)
			}
			if r.Report().BytesRelocated == 0 {
				t.Error("nothing was relocated")
			}
		})
	}
}

func TestManyGoroutines(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		a, err := New(d, Config{Budget: 48 * mib})
		check(t, err)
		a.OnPressure(func(int) int { runtime.Gosched(); return 0 }) // lets others in halfway through a reservation
		var wg sync.WaitGroup
		for seed := range uint64(8) {
			u := &user{t: t, arena: a, rng: rand.New(rand.NewPCG(seed, 1)), largest: mib, streams: []device.Stream{devicetest.Stream(t, d)}}
			wg.Go(func() {
				for range 200 {
					u.step()
				}
				for _, b := range u.blocks {
					u.verify(b)
				}
			})
		}
		wg.Wait()
		audit(t, a.heap)
		check(t, a.Close())
	})
}
