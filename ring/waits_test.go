package ring

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

//go:embed *.go
var sources embed.FS

// waitSites lists every line of the package that waits for the device. Those in
// finish.go go by the line that calls finish; those in trace.go order nothing.
func waitSites(t *testing.T) (sites []string) {
	waits := regexp.MustCompile(`\.Wait\(\w|\.Sync\(|\.finish\(`)
	files, err := sources.ReadDir(".")
	check(t, err)
	for _, f := range files {
		if strings.HasSuffix(f.Name(), "_test.go") || f.Name() == "finish.go" || f.Name() == "trace.go" {
			continue
		}
		text, err := sources.ReadFile(f.Name())
		check(t, err)
		for i, line := range strings.Split(string(text), "\n") {
			if waits.MatchString(line) {
				sites = append(sites, fmt.Sprint(f.Name(), ":", i+1))
			}
		}
	}
	return sites
}

// impatient is a device that leaves out the waits made from one line.
type impatient struct {
	device.Device
	site string
}

type impatientStream struct {
	device.Stream
	d *impatient
}

type impatientEvent struct {
	device.Event
	d *impatient
}

func (d *impatient) wait(call func() error) error {
	_, file, line, _ := runtime.Caller(2)
	if path.Base(file) == "finish.go" {
		_, file, line, _ = runtime.Caller(3)
	}
	if fmt.Sprint(path.Base(file), ":", line) == d.site {
		return nil
	}
	return call()
}

func (d *impatient) Sync() error { return d.wait(d.Device.Sync) }

func (d *impatient) NewStream() (device.Stream, error) {
	s, err := d.Device.NewStream()
	return &impatientStream{s, d}, err
}

func (d *impatient) NewEvent(kind device.EventKind) (device.Event, error) {
	e, err := d.Device.NewEvent(kind)
	return &impatientEvent{e, d}, err
}

func (s *impatientStream) Record(e device.Event) error {
	return s.Stream.Record(e.(*impatientEvent).Event)
}

func (s *impatientStream) Wait(e device.Event) error {
	return s.d.wait(func() error { return s.Stream.Wait(e.(*impatientEvent).Event) })
}

func (s *impatientStream) Sync(ctx context.Context) error {
	return s.d.wait(func() error { return s.Stream.Sync(ctx) })
}

func (e *impatientEvent) Sync(ctx context.Context) error {
	return e.d.wait(func() error { return e.Event.Sync(ctx) })
}

// Between them these uses need every wait. Their errors are left to the device,
// which keeps the first hazard.
var waitingUses = []struct {
	cfg Config
	run func(r *rig, faulty *devicetest.Faulty)
}{
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // a pass
		for block := range 4 {
			_ = r.visit(r.Ring, r.s, block, block)
		}
	}},
	{Config{PinnedBytes: 32 * kib, Copiers: 1}, func(r *rig, faulty *devicetest.Faulty) { // staging, with a failure
		faulty.FailAt(1, "Record")
		for range 2 {
			_ = r.visit(r.Ring, r.s, 0, 0)
		}
	}},
	{Config{PinnedBytes: 8 * kib, Copiers: 1}, func(r *rig, faulty *devicetest.Faulty) { // the same with one stage
		faulty.FailAt(1, "Record")
		for range 2 {
			_ = r.visit(r.Ring, r.s, 0, 0)
		}
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // storing a block that is on its way
		_ = r.visit(r.Ring, r.s, 0, 0)
		_ = r.Store(r.ctx, r.s, 1, FromHost(1, state(9, 64*kib)))
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // the same after a reset
		_ = errors.Join(r.visit(r.Ring, r.s, 0, 0), r.Reset())
		_ = r.Store(r.ctx, r.s, 1, FromHost(1, state(9, 64*kib)))
	}},
	{residing(mib), func(r *rig, _ *devicetest.Faulty) { // storing a block that another stream reads
		_ = r.visit(r.Ring, devicetest.Stream(r.tb, r.dev), 0, 0)
		_ = r.Store(r.ctx, r.s, 0, FromHost(1, state(9, 64*kib)))
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // freeing what was stored
		src := devicetest.Alloc(r.tb, r.dev, 64*kib)
		_, _ = r.StoreAndFetch(r.ctx, r.s, 0, FromDevice[byte](1, src))
		_ = r.dev.Free(src)
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // a reader that closes its stream
		s := devicetest.Stream(r.tb, r.dev)
		_ = errors.Join(r.visit(r.Ring, s, 0, 0), s.Close(), r.visit(r.Ring, r.s, 1, 1))
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // write-back, and the uploads that follow it
		_ = errors.Join(r.change(r.s, 0, 7), r.visit(r.Ring, r.s, 2, 2), r.visit(r.Ring, r.s, 0, 0))
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // the same, with a snapshot that is reused at once
		_ = errors.Join(r.change(r.s, 0, 7), r.change(r.s, 1, 7))
	}},
	{paths["staged"], func(r *rig, _ *devicetest.Faulty) { // write-back through staging
		_ = r.change(r.s, 0, 7)
	}},
	{paths["staged"], func(r *rig, _ *devicetest.Faulty) { // the same, from stages that uploads have just used
		r.fetched(0)
		r.schedule.drain()
		_ = r.change(r.s, 0, 7)
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // another stream reads a change
		_ = errors.Join(r.change(r.s, 0, 7), r.visit(r.Ring, devicetest.Stream(r.tb, r.dev), 0, 0))
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // the host reads a change
		_ = r.change(r.s, 0, 7)
		_, _ = Read[byte](r.ctx, r.Ring, 0, 0, nil)
	}},
	{paths["pinned"], func(r *rig, _ *devicetest.Faulty) { // a reset during write-back
		_ = errors.Join(r.change(r.s, 0, 7), r.Reset())
		_ = errors.Join(r.Store(r.ctx, r.s, 1, FromHost(1, state(9, 64*kib))), r.change(r.s, 1, 7))
	}},
}

// hazard runs every use without the waits of one line, and returns the first hazard.
func hazard(t *testing.T, site string) error {
	for _, use := range waitingUses {
		h := host.New(host.Config{})
		faulty := devicetest.NewFaulty(h)
		r := newRig(t, &impatient{faulty, site}, use.cfg, 4, 1)
		for block := range 4 {
			_ = r.Store(r.ctx, r.s, block, FromHost(1, state(block, 64*kib)))
		}
		use.run(r, faulty)
		_ = r.pool.Close()
		if err := h.Close(); err != nil {
			return err
		}
	}
	return nil
}

func TestRemovingAnyOneWaitIsAHazard(t *testing.T) {
	check(t, hazard(t, "nowhere"))
	sites := waitSites(t)
	if len(sites) < 2 {
		t.Fatalf("found only %v", sites)
	}
	for _, site := range sites {
		err := hazard(t, site)
		if !errors.Is(err, device.ErrHazard) {
			t.Errorf("without the wait at %s: got %v", site, err)
		}
		t.Logf("%s: %v", site, err)
	}
}

func TestSteadyPassesMakeNoWaitToSpare(t *testing.T) {
	for n, fired := 1, true; fired; n++ {
		h := host.New(host.Config{})
		faulty := devicetest.NewFaulty(h)
		r := newRig(t, faulty, paths["pinned"], 4, 1)
		r.fill(r.Ring, 0, kib)
		faulty.DropAt(n, "Wait")
		for i := range 8 {
			_ = r.visit(r.Ring, r.s, i%4, i%4)
		}
		fired = faulty.Fired()
		if fired != errors.Is(h.Close(), device.ErrHazard) || !fired && n != 16 {
			t.Errorf("wait %d: left out: %v; device error: %v", n, fired, h.Err())
		}
	}
}
