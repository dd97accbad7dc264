package ring

import (
	"errors"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

// TestEveryOperationMayFail fails, one run at a time, each copy, pin, allocation
// and other device operation of a ring's life. The call must then succeed, or
// give a typed error and leave every block as it was.
func TestEveryOperationMayFail(t *testing.T) {
	const blocks, size = 4, 64 * kib
	for name, cfg := range paths {
		t.Run(name, func(t *testing.T) {
			for n, fired := 1, true; fired && !t.Failed(); n++ {
				if testing.Short() && n > 20 {
					n += 6
				} else if cfg.SpillDir != "" { // its device operations are those of another path
					n += 4
				}
				h := host.New(host.Config{})
				faulty := devicetest.NewFaulty(h)
				r := newRig(t, faulty, cfg, blocks, 1)
				r.dev = h // the test's own calls must not fail
				src, ids := devicetest.Alloc(t, h, size/2), map[int]int{}
				own := devicetest.Stream(t, h)
				visit := func(block int) error {
					tensors, err := r.Fetch(r.ctx, r.s, block)
					if err == nil {
						err = r.consume(r.s, tensors[0], state(ids[block], size), name)
						if errors.Is(err, devicetest.ErrInjected) {
							return nil
						}
					}
					return err
				}
				try := func(call func() error) {
					err := call()
					if err == nil {
						return
					}
					if e := (*Error)(nil); !errors.As(err, &e) || !errors.Is(err, devicetest.ErrInjected) {
						t.Fatalf("operation %d: got %v", n, err)
					}
					for block := range ids {
						check(t, visit(block))
					}
					check(t, call())
				}
				store := func(block, id int) {
					want := state(id, size)
					check(t, errors.Join(own.Upload(src, want[size/2:]), own.Sync(r.ctx)))
					try(func() (err error) {
						tensor := FromHost(1, want[:size/2]).Join(FromDevice[byte](1, src))
						if block%2 == 0 {
							err = r.Store(r.ctx, r.s, block, tensor)
						} else {
							_, err = r.StoreAndFetch(r.ctx, r.s, block, tensor)
						}
						if e := (*Error)(nil); !errors.As(err, &e) || e.Op == "fetch" {
							ids[block] = id
						}
						return err
					})
				}

				faulty.FailAt(n)
				for round := range 2 {
					for block := range blocks {
						store(block, 10*round+block)
					}
					for block := range blocks {
						try(func() error { return visit(block) })
					}
				}
				r.schedule.drain()
				fired = faulty.Fired()
				faulty.FailAt(0)
				r.close(h)
				check(t, h.Close())
			}
		})
	}
}

func TestReleaseFreesEverythingThoughTheDeviceFails(t *testing.T) {
	h := host.New(host.Config{})
	r := newRig(t, h, paths["mixed"], 6, 1)
	r.fill(r.Ring, 0, 64*kib)
	r.fetched(0)
	check(t, r.s.Launch(&device.Kernel{Name: "crash", Twin: func(*device.Call) { panic("lost") }}, device.Cover(1, 1)))
	wantErr(t, r.pool.Close(), device.ErrFault)
	wantErr(t, r.arena.Close(), device.ErrFault)
	if st := h.Stats(); st.PinnedBytes != 0 || st.DeviceBytes != 0 || st.Events != 0 {
		t.Errorf("left behind: %+v", st)
	}
	wantErr(t, h.Close(), device.ErrFault)
}

func TestSlotsThatDoNotFitLeaveNothing(t *testing.T) {
	r, h := onHost(t, host.Config{Capacity: 6 * mib}, paths["pinned"], 4, 1)
	wantErr(t, r.Store(r.ctx, r.s, 0, FromHost(1, make([]byte, 4*mib))), device.ErrOutOfMemory)
	if r.arena.Report().Live != 0 || h.Stats().PinnedBytes != 0 {
		t.Errorf("left behind: %+v", h.Stats())
	}
	r.fill(r.Ring, 0, kib)
	r.pass(r.Ring, 0)
}
