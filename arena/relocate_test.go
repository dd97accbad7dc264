package arena

import (
	"errors"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
)

func TestRelocateMovesBytesAndHandles(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		a, err := New(d, Config{WholePages: true})
		check(t, err)
		r := &rig{Arena: a, t: t, s: devicetest.Stream(t, d)}
		blocks := []Block{r.filled(mib, 1), r.filled(70001, 2), r.filled(3*mib+5, 3), r.filled(10*mib, 4)}
		r.wantPages(11*mib, 3, 2)
		at := r.where(blocks[0])
		moved, err := r.Relocate()
		check(t, err)
		if want := 4*mib + 70006; moved != want || r.Report().BytesRelocated != want || r.where(blocks[0]) == at {
			t.Errorf("moved %d bytes, want %d", moved, want)
		}
		r.wantPages(11*mib, 2, 0)
		for i, b := range blocks {
			r.wantBytes(b, byte(i+1))
		}
		check(t, r.Close())
	})
}

func TestPressureOnA24MiBDevice(t *testing.T) {
	onWholePages(t, 24*mib, func(t *testing.T, r *rig) {
		first := r.filled(mib, 7)
		if r.Report().Plans != 0 {
			t.Fatal("relocated with nothing outdated")
		}
		r.get(10 * mib)
		r.wantPages(11*mib, 1, 0)
		r.wantBytes(first, 7)
		if got := r.host.Stats().DeviceBytes; got != 11*mib {
			t.Errorf("%d bytes remain", got)
		}
	})
}

func TestNoPressureWithRoomForTwoPages(t *testing.T) {
	for capacity, plans := range map[int]int{35 * mib: 0, 35*mib - 256: 1} {
		r := newRig(t, capacity, Config{WholePages: true})
		r.get(mib)
		r.get(10 * mib)
		if got := r.Report().Plans; got != plans {
			t.Errorf("on %d bytes: %d plans, want %d", capacity, got, plans)
		}
	}
}

func TestHeldBlocksStay(t *testing.T) {
	onWholePages(t, 24*mib, func(t *testing.T, r *rig) {
		b, at, err := r.AllocHeld(r.s, mib)
		check(t, err)
		r.where(b) // holds nest
		r.get(10 * mib)
		if moved, err := r.Relocate(); moved != 0 || err != nil || r.where(b) != at {
			t.Fatalf("moved %d bytes, error %v", moved, err)
		}
		check(t, b.Unhold())
		if moved, err := r.Relocate(); moved != mib || err != nil {
			t.Fatalf("moved %d bytes, error %v", moved, err)
		}
	})
}

func TestAnEmptyPlanWaitsForAPageOrAGuard(t *testing.T) {
	onWholePages(t, 32*mib, func(t *testing.T, r *rig) {
		wantPlans := func(want int) {
			t.Helper()
			if got := r.Report().Plans; got != want {
				t.Fatalf("%d plans, want %d", got, want)
			}
		}
		b := r.filled(mib, 5)
		g, err := b.Guard()
		check(t, err)
		r.get(10 * mib)
		wantPlans(1)
		check(t, r.get(500<<10).Free())
		other := devicetest.Stream(t, r.faulty)
		onOther, err := r.Alloc(other, 100<<10) // takes the slow path, and adds no page
		check(t, errors.Join(err, onOther.Free()))
		wantPlans(1)
		r.get(5 * mib)
		wantPlans(2)
		r.wantPages(11*mib, 3, 1)
		g.Release()
		r.get(100 << 10)
		wantPlans(3)
		r.wantPages(11*mib, 2, 0)
		r.wantBytes(b, 5)
	})
}

func TestAFailedRelocationMovesNothing(t *testing.T) {
	for _, op := range []string{"Copy", "Record", "Wait", "Sync"} {
		for n, fired := 1, true; fired; n++ {
			r := newRig(t, 256*mib, Config{WholePages: true})
			blocks := []Block{r.filled(mib, 1), r.filled(mib/2, 2), r.filled(3*mib, 3), r.filled(10*mib, 4)}
			var at []device.Buffer
			for _, b := range blocks {
				at = append(at, r.where(b))
			}
			r.faulty.FailAt(n, op)
			moved, err := r.Relocate()
			fired = r.faulty.Fired()
			if !fired {
				if n == 1 || err != nil {
					t.Fatalf("%s %d: error %v without a failure", op, n, err)
				}
				break
			}
			if err != nil || op == "Copy" { // waiting for the device stands in for some waits
				wantErr(t, err, devicetest.ErrInjected)
			}
			// Whoever gets the targets or the sources next must follow the
			// copies that were queued, or the device reports a hazard.
			check(t, blocks[2].Free())
			r.filled(mib, 9)
			r.filled(3*mib, 9)
			check(t, r.Cleanup())
			for _, i := range []int{0, 1, 3} {
				if op == "Copy" && moved != 0 || moved == 0 && r.where(blocks[i]) != at[i] {
					t.Fatalf("%s %d: block %d moved", op, n, i)
				}
				r.wantBytes(blocks[i], byte(i+1))
			}
		}
	}
}

func TestAFailedRelocationDoesNotRaceWithLaterWrites(t *testing.T) {
	r := newRig(t, 256*mib, Config{WholePages: true})
	b, _, _ := r.filled(mib, 1), r.filled(mib/2, 2), r.get(10*mib)
	r.faulty.FailAt(2, "Copy")
	_, err := r.Relocate()
	wantErr(t, err, devicetest.ErrInjected)
	check(t, r.s.Fill(r.where(b), 3))
	r.wantBytes(b, 3)
}
