package arena

import (
	"errors"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

// The host device reports any reuse that does not follow the work in flight.
var reuses = map[string]func(a *Arena, first, second device.Stream) error{
	"by another stream": func(a *Arena, first, second device.Stream) error {
		return errors.Join(fillAndFree(a, first), fillAndFree(a, second))
	},
	"by a guest of the next block": func(a *Arena, first, second device.Stream) error {
		err1 := fillAndFree(a, first)
		b, err2 := a.Alloc(first, mib)
		buf, err3 := b.Hold(second)
		return errors.Join(err1, err2, err3, second.Fill(buf, 1))
	},
	"after a guest": func(a *Arena, first, second device.Stream) error {
		b, err1 := a.Alloc(first, mib)
		buf, err2 := b.Hold(second)
		return errors.Join(err1, err2, second.Fill(buf, 1), b.Free(), fillAndFree(a, first))
	},
	"by the driver": func(a *Arena, first, _ device.Stream) error {
		return errors.Join(fillAndFree(a, first), a.Cleanup())
	},
	"by a relocation": func(a *Arena, first, second device.Stream) error {
		gap, err1 := a.Alloc(first, 3*mib/2)
		b, buf, err2 := a.AllocHeld(first, mib)
		err3 := errors.Join(first.Fill(buf, 1), b.Unhold(), gap.Free(), a.SetBudget(4*mib))
		_, err4 := a.Alloc(second, 3*mib)
		buf, err5 := b.Hold(first)
		return errors.Join(err1, err2, err3, err4, err5, first.Fill(buf, 2))
	},
}

func fillAndFree(a *Arena, s device.Stream) error {
	b, buf, err := a.AllocHeld(s, mib)
	return errors.Join(err, s.Fill(buf, 1), b.Free())
}

func TestReuseFollowsStreamOrderAndNeedsEachWait(t *testing.T) {
	for name, reuse := range reuses {
		for drop := 0; ; drop++ {
			h := host.New(host.Config{})
			d := devicetest.NewFaulty(h)
			a, err := New(d, Config{})
			check(t, err)
			first, second := devicetest.Stream(t, d), devicetest.Stream(t, d)
			d.DropAt(drop, "Wait", "Sync")
			err = errors.Join(reuse(a, first, second), h.Close())
			if !d.Fired() {
				check(t, err)
				if drop == 1 {
					t.Errorf("reuse %s made no wait", name)
				}
				if drop > 0 {
					break
				}
			} else if !errors.Is(err, device.ErrHazard) {
				t.Errorf("reuse %s without wait %d: got %v", name, drop, err)
			}
		}
	}
}

func TestWarmStreamsDoNotWaitForEachOther(t *testing.T) {
	r := newRig(t, 64*mib, Config{})
	other := devicetest.Stream(t, r.faulty)
	round := func() {
		b1, err1 := r.Alloc(r.s, mib)
		b2, err2 := r.Alloc(other, mib)
		check(t, errors.Join(err1, err2, b1.Free(), b2.Free()))
	}
	round()
	r.faulty.FailAt(0)
	for range 10 {
		round()
	}
	if n := r.faulty.Count(); n != 0 {
		t.Errorf("%d device operations", n)
	}
}

func TestStreamsMayComeAndGo(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		for range 200 {
			s := devicetest.Stream(t, r.faulty)
			check(t, errors.Join(fillAndFree(r.Arena, s), s.Close()))
		}
		if len(r.byStream) > 40 || r.Report().PeakReserved > 2*mib {
			t.Errorf("%d timelines, %+v", len(r.byStream), r.Report().Usage)
		}
		check(t, r.Cleanup())
	})
}
