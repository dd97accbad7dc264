package devicetest

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/device"
)

// A counter is device memory that the increment kernel counts up from zero.
type counter struct {
	*fixture
	values, zeros device.Buffer
}

func (f *fixture) counter() counter {
	const n = 1000
	return counter{f, Put(f, f.d, f.s, make([]float64, n)), Put(f, f.d, f.s, make([]float32, n))}
}

func (c counter) add(s device.Stream) error { return increment(s, c.values, c.zeros) }

func (c counter) is(want float64) {
	c.Helper()
	got := Get[float64](c, c.s, c.values)
	if i := slices.IndexFunc(got, func(v float64) bool { return v != want }); i >= 0 {
		c.Errorf("counter %d is %v, want %v", i, got[i], want)
	}
}

func testEvents(f *fixture) {
	c, other, e := f.counter(), Stream(f, f.d), Event(f, f.d, device.Plain)
	if done, err := e.Done(); !done {
		f.Errorf("a new event is not done: %v", err)
	}
	f.ok(e.Sync(f.ctx), f.s.Wait(e))
	// One event serves both ways, since a wait binds to the latest record.
	for range 20 {
		f.ok(c.add(f.s), f.s.Record(e), other.Wait(e), c.add(other), other.Record(e), f.s.Wait(e))
	}
	c.is(40)

	f.ok(c.add(other), other.Record(e), other.Close(), e.Sync(f.ctx))
	if done, err := e.Done(); !done {
		f.Errorf("not done after Sync: %v", err)
	}
	c.is(41)

	other = Stream(f, f.d)
	f.ok(c.add(other), other.Record(e), f.s.Wait(e), e.Close())
	c.is(42)
	f.ok(c.add(other), other.Close(), f.d.Sync())
	c.is(43)
}

// The feeder keeps two fills in flight, so the stream is never empty.
func testSyncOfABusyStream(f *fixture) {
	b := Alloc(f, f.d, 16<<20)
	events := [...]device.Event{Event(f, f.d, device.Plain), Event(f, f.d, device.Plain)}
	feed := func(i int) error {
		e := events[i%len(events)]
		return errors.Join(e.Sync(f.ctx), f.s.Fill(b, 1), f.s.Record(e))
	}
	f.ok(feed(0), feed(1))
	var synced atomic.Bool
	var feeder sync.WaitGroup
	var fed error
	feeder.Go(func() {
		for i := 0; fed == nil && !synced.Load(); i++ {
			fed = feed(i)
		}
	})
	err := errors.Join(f.s.Sync(f.ctx), f.d.Sync())
	synced.Store(true)
	feeder.Wait()
	f.ok(err, fed)
}

func testTiming(f *fixture) {
	start, end := Event(f, f.d, device.Timed), Event(f, f.d, device.Timed)
	f.refused("events never recorded", second(end.Since(start)), device.ErrInvalid)
	plain, b := Event(f, f.d, device.Plain), Alloc(f, f.d, 16<<20)
	began := time.Now()
	f.ok(f.s.Record(plain), f.s.Record(start), f.s.Fill(b, 1), f.s.Record(end), end.Sync(f.ctx))
	wall := time.Since(began)
	took, err := end.Since(start)
	if f.ok(err); took <= 0 || took > 2*wall {
		f.Errorf("the fill took %v on the device and %v in all", took, wall)
	}
	f.refused("a plain event", second(end.Since(plain)), device.ErrInvalid)
}

func testKernels(f *fixture) {
	f.ok(f.d.Load(affine))
	const n = 1001
	x, want := make([]float32, n), make([]float64, n+1)
	for i := range x {
		x[i], want[i] = float32(i), 1.5*float64(i)+0.25-1<<40
	}
	y := f.pinned(8 * (n + 1))
	clear(y)
	f.ok(f.s.Launch(affine, device.Cover(n, 96), device.InOut(device.Mapped(y)), device.In(Put(f, f.d, f.s, x)),
		device.Int(n), device.Float32(1.5), device.Float64(0.25), device.Int(-1<<40)), f.s.Sync(f.ctx))
	if !slices.Equal(device.View[float64](y), want) {
		f.Error("affine gave wrong values in pinned memory")
	}
	f.ok(increment(f.s, device.Buffer{}, device.Buffer{}))

	var table []device.Ptr
	var rows []device.Arg
	for _, value := range []uint32{1, 7, 1 << 31} {
		row := Put(f, f.d, f.s, slices.Repeat([]uint32{value}, n))
		table, rows = append(table, row.Ptr), append(rows, device.Indirect(row, device.Read))
	}
	sums := Put(f, f.d, f.s, make([]uint64, 3))
	args := append([]device.Arg{device.InOut(sums), device.In(Put(f, f.d, f.s, table)), device.Int(n)}, rows...)
	f.ok(f.s.Launch(sumRows, device.Grid{Blocks: 3, BlocksY: 3, Threads: 128, SharedBytes: 32}, args...))
	clear(args)
	if got := Get[uint64](f, f.s, sums); !slices.Equal(got, []uint64{n, 7 * n, n << 31}) {
		f.Errorf("sum_rows gave %v", got)
	}
}

func testBadLaunches(f *fixture) {
	c, one := f.counter(), device.Cover(1, 32)
	args := []device.Arg{device.InOut(c.values), device.In(c.zeros), device.Int(1), device.Float32(0), device.Float64(1), device.Int(0)}
	f.refused("too few arguments", f.s.Launch(affine, one, args[:5]...), device.ErrInvalid)
	f.refused("too many threads", f.s.Launch(affine, device.Grid{Blocks: 1, Threads: 1025}, args...), device.ErrInvalid)
	f.refused("an early Indirect", f.s.Launch(affine, one, slices.Insert(args, 0, device.Indirect(c.zeros, device.Read))...), device.ErrInvalid)
	f.refused("an unknown kernel", f.d.Load(&device.Kernel{Name: "absent", PTX: ptx}), device.ErrInvalid)
	c.is(0)
}

func testForeign(f *fixture) {
	own := errors.New("the library's own error")
	f.refused("Do", f.d.Do(func() error { return own }), own)
	f.refused("Foreign", f.s.Foreign("library", nil, func(uintptr) error { return own }), own)
	f.ok(f.s.Foreign("library", []device.Arg{device.Out(Alloc(f, f.d, 8))}, func(stream uintptr) error {
		if (stream != 0) != (f.d.Info().Kind == device.CUDA) {
			f.Errorf("the raw stream is %#x", stream)
		}
		return nil
	}))
}

func testGraph(f *fixture) {
	c, in := f.counter(), f.pinned(8000)
	g, err := f.s.Capture(func() error {
		if !f.s.Capturing() {
			f.Error("not Capturing within Capture")
		}
		return errors.Join(f.s.Upload(c.values, in), c.add(f.s), c.add(f.s))
	})
	if f.ok(err); f.s.Capturing() {
		f.Error("Capturing after Capture")
	}
	c.is(0)
	// A replay reads memory as it is then, and works on any stream.
	for i, s := range []device.Stream{f.s, Stream(f, f.d), f.s} {
		copy(device.View[float64](in), slices.Repeat([]float64{10 * float64(i)}, 1000))
		f.ok(s.Replay(g), s.Sync(f.ctx))
		c.is(10*float64(i) + 2)
	}
	f.refused("replay on another device", Stream(f, f.open()).Replay(g), device.ErrInvalid)
	f.ok(f.s.Replay(g), g.Close())
	c.is(22)
	f.refused("replay after Close", f.s.Replay(g), device.ErrClosed)
}

func testGraphOfTwoStreams(f *fixture) {
	c, side, e := f.counter(), Stream(f, f.d), Event(f, f.d, device.Plain)
	fork := func() error { return errors.Join(c.add(f.s), f.s.Record(e), side.Wait(e), c.add(side)) }
	g, err := f.s.Capture(func() error { return errors.Join(fork(), side.Record(e), f.s.Wait(e), c.add(f.s)) })
	f.ok(err)
	f.refused("Sync of a captured event", e.Sync(f.ctx), device.ErrInvalid)
	f.refused("wait for a captured event", side.Wait(e), device.ErrInvalid)
	f.ok(f.s.Replay(g), f.s.Replay(g))
	c.is(6)

	f.refused("a stream that does not rejoin", second(f.s.Capture(fork)), device.ErrInvalid)
	f.ok(c.add(f.s))
	c.is(7)
}

func testBadCaptures(f *fixture) {
	c, outside := f.counter(), Event(f, f.d, device.Plain)
	f.ok(f.s.Record(outside))
	g, err := f.s.Capture(func() error {
		f.refused("Sync", f.s.Sync(f.ctx), device.ErrInvalid)
		f.refused("the device's Sync", f.d.Sync(), device.ErrInvalid)
		f.refused("pageable upload", f.s.Upload(c.values, make([]byte, c.values.Len)), device.ErrInvalid)
		f.refused("wait for an outside event", f.s.Wait(outside), device.ErrInvalid)
		f.refused("nested Capture", second(f.s.Capture(func() error { return nil })), device.ErrInvalid)
		return c.add(f.s)
	})
	f.ok(err)
	own := errors.New("the body's own error")
	f.refused("a failed body", second(f.s.Capture(func() error { return errors.Join(c.add(f.s), own) })), own)
	f.ok(f.s.Replay(g))
	c.is(1)
}

func testGoroutines(f *fixture) {
	shared := f.counter()
	var wg sync.WaitGroup
	var counters []counter
	for range 8 {
		c, s := f.counter(), Stream(f, f.d)
		counters = append(counters, c)
		wg.Go(func() {
			for range 10 {
				b, err := f.d.Alloc(100)
				if err := errors.Join(err, s.Fill(b, 1), c.add(s), shared.add(f.s), s.Sync(f.ctx), f.d.Free(b)); err != nil {
					f.Error(err)
				}
			}
		})
	}
	wg.Wait()
	shared.is(80)
	for _, c := range counters {
		c.is(10)
	}
}

func testClosed(f *fixture) {
	c, s, e := f.counter(), Stream(f, f.d), Event(f, f.d, device.Plain)
	f.ok(s.Close(), s.Close(), e.Close(), e.Close())
	f.refused("a closed stream", c.add(s), device.ErrClosed)
	f.refused("a closed event", f.s.Record(e), device.ErrClosed)
	f.ok(f.d.Back(f.reserve(2)), c.add(f.s), f.d.Close(), f.d.Close())
	f.refused("Alloc", second(f.d.Alloc(1)), device.ErrClosed)
	f.refused("Free", f.d.Free(c.values), device.ErrClosed)
	f.refused("NewStream", second(f.d.NewStream()), device.ErrClosed)
	f.refused("Fill", f.s.Fill(c.values, 0), device.ErrClosed)
	f.refused("Sync", f.s.Sync(f.ctx), device.ErrClosed)
	f.ok(f.s.Close())
}
