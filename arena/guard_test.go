package arena

import (
	"errors"
	"testing"

	"github.com/rankwire/rankwire/device/devicetest"
)

func TestAGuardFixesItsWholePage(t *testing.T) {
	onWholePages(t, 256*mib, func(t *testing.T, r *rig) {
		guarded, neighbour := r.filled(100<<10, 1), r.filled(100<<10, 2)
		at := r.where(neighbour)
		g1, err1 := guarded.Guard()
		g2, err2 := guarded.Guard()
		check(t, errors.Join(err1, err2))
		if b := r.get(100 << 10); b.rec.span.page == guarded.rec.span.page {
			t.Fatal("a guarded page served a block")
		}
		r.get(10 * mib)
		g1.Release()
		g1.Release()
		_, err := r.Relocate()
		check(t, err)
		if r.where(neighbour) != at {
			t.Fatal("a block on a guarded page moved")
		}
		check(t, errors.Join(guarded.Free(), neighbour.Free(), r.Cleanup()))
		check(t, r.s.Fill(at, 3)) // the memory is still there
		r.wantPages(11*mib, 2, 1)
		g2.Release()
		r.get(1)
		r.wantPages(11*mib, 1, 0)
	})
}

func TestAReleasedPageServesAgain(t *testing.T) {
	onWholePages(t, 64*mib, func(t *testing.T, r *rig) {
		g, err := r.get(100 << 10).Guard()
		check(t, err)
		g.Release()
		r.get(100 << 10)
		r.wantPages(2*mib, 1, 0)
	})
}

func TestAddOnlyReleasesNothing(t *testing.T) {
	bothBackings(t, 24*mib, func(t *testing.T, r *rig) {
		check(t, r.get(mib).Free())
		lift := r.Restrict(AddOnly)
		check(t, r.get(10*mib).Free())
		r.get(100 << 10)
		r.wantPages(11*mib, 2, 1)
		_, err := r.Relocate()
		wantErr(t, err, ErrForbidden)
		wantErr(t, r.Cleanup(), ErrForbidden)
		_, err = r.With(Dedicated).Alloc(r.s, 21*mib)
		wantErr(t, err, ErrOutOfMemory)
		r.wantPages(11*mib, 2, 1)
		lift()
		_, err = r.With(Dedicated).Alloc(r.s, 21*mib)
		check(t, err)
	})
}

func TestForbiddenAndTryAllocServeOnlyFromRoomHeld(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		check(t, errors.Join(r.get(10*mib).Free(), r.get(mib).Free()))
		calls := r.host.Stats().MemoryCalls
		try := func(alloc func(int) (Block, error)) {
			t.Helper()
			b, err := alloc(9 * mib)
			check(t, err)
			before := r.Report()
			for _, n := range []int{1, 3 * mib, 20 * mib} {
				_, err = alloc(n)
				wantErr(t, err, ErrForbidden)
			}
			if r.Report() != before || r.host.Stats().MemoryCalls != calls {
				t.Errorf("a refusal changed the arena from %+v to %+v", before, r.Report())
			}
			check(t, b.Free())
		}
		try(func(n int) (Block, error) { return r.TryAlloc(r.s, n) })
		outer, inner := r.Restrict(Forbidden), r.Restrict(AddOnly) // the strictest holds
		try(func(n int) (Block, error) { return r.Alloc(r.s, n) })
		outer()
		outer()
		r.get(20 * mib)
		wantErr(t, r.Cleanup(), ErrForbidden)
		inner()
		check(t, r.Cleanup())
	})
}

func TestAGraphKeepsItsGuardedTemporaries(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		check(t, r.filled(mib, 1).Free())
		var guard *Guard
		out, outBuf, err := r.AllocHeld(r.s, 100)
		check(t, err)
		graph, err := r.s.Capture(func() error {
			tmp, buf, err := r.AllocHeld(r.s, 10*mib) // outdates an empty page, which has to stay for now
			if err != nil {
				return err
			}
			guard, err = tmp.Guard()
			if err != nil {
				return err
			}
			r.get(1)
			r.wantPages(11*mib, 2, 1)
			return errors.Join(r.s.Fill(buf, 6), r.s.Copy(outBuf, buf.Slice(0, 100)), tmp.Free())
		})
		check(t, err)
		later := r.filled(10*mib, 2)
		check(t, errors.Join(r.Cleanup(), r.s.Replay(graph), graph.Close()))
		guard.Release()
		other := devicetest.Stream(t, r.faulty)
		_, buf, err := r.AllocHeld(other, 10*mib) // must follow the replay
		check(t, errors.Join(err, other.Fill(buf, 0)))
		r.wantBytes(out, 6)
		r.wantBytes(later, 2)
	})
}
