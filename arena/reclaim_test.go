package arena

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

func TestFragmentationOfOneGiB(t *testing.T) {
	for _, cfg := range []Config{{}, {WholePages: true}} {
		for _, small := range []int{4 << 10, mib, 2 * mib} {
			d := ledger.New(1 << 30)
			a, err := New(d, cfg)
			check(t, err)
			r := &rig{Arena: a, t: t, s: devicetest.Stream(t, d)}
			for range 5 {
				check(t, r.get(700*mib).Free())
				for range 30 {
					r.get(small)
				}
			}
			r.get(700 * mib)
			audit(t, r.heap)
		}
	}
}

func TestFragmentationKeepsContents(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		var kept []Block
		for range 3 {
			check(t, r.get(44*mib).Free())
			for range 30 {
				kept = append(kept, r.filled(100<<10, byte(len(kept))))
			}
		}
		r.get(44 * mib)
		for i, b := range kept {
			r.wantBytes(b, byte(i))
		}
	})
}

func TestNeverFitsThenFullThenFits(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		kept := r.filled(40*mib, 1)
		before := r.Report()
		_, err := r.Alloc(r.s, 65*mib)
		if !errors.Is(err, ErrTooBig) || errors.Is(err, ErrOutOfMemory) || r.Report() != before {
			t.Fatalf("got %v", err)
		}
		for _, n := range []int{30 * mib, 50 * mib} {
			_, err = r.Alloc(r.s, n)
			var oom *OutOfMemoryError
			idle := before.Reserved - 40*mib
			if !errors.As(err, &oom) || errors.Is(err, ErrTooBig) || *oom != (OutOfMemoryError{n, 40 * mib, before.Reserved, 24*mib - idle, idle, 64 * mib}) {
				t.Fatalf("got %v", err)
			}
			if !strings.Contains(err.Error(), fmt.Sprint(n, " bytes requested; 41943040 live")) {
				t.Errorf("the message is %q", err)
			}
			if got := r.Report(); got.Usage != before.Usage || got.Adaptive != before.Adaptive {
				t.Fatalf("a refusal changed the arena from %+v to %+v", before, got)
			}
		}
		r.get(100)
		r.wantBytes(kept, 1)
	})
}

func TestHooksRunUnlockedAfterEmptyPagesAreReleased(t *testing.T) {
	bothBackings(t, 40*mib, func(t *testing.T, r *rig) {
		var cache []Block
		for range 3 {
			b, err := r.With(Dedicated).Alloc(r.s, 8*mib)
			check(t, err)
			cache = append(cache, b)
		}
		var calls []string
		r.OnPressure(func(int) int { calls = append(calls, "removed"); return 0 })()
		r.OnPressure(func(int) int { calls = append(calls, "useless"); return 0 })
		r.OnPressure(func(need int) int {
			calls = append(calls, fmt.Sprint(need/mib))
			check(t, cache[0].Free()) // would deadlock under the lock
			cache = cache[1:]
			return 8 * mib
		})
		check(t, errors.Join(r.get(100).Free(), r.get(6*mib).Free(), r.get(15*mib).Free()))
		if len(calls) != 0 {
			t.Fatalf("hooks ran while empty pages were held: %v", calls)
		}
		r.get(28 * mib)
		if got := fmt.Sprint(calls); got != "[useless 12 4]" {
			t.Errorf("the hooks ran as %s", got)
		}
	})
}

func TestAHookThatOnlyClaimsProgressEnds(t *testing.T) {
	r := newRig(t, 8*mib, Config{})
	r.get(6 * mib)
	calls := 0
	r.OnPressure(func(need int) int { calls++; return need })
	_, err := r.Alloc(r.s, 6*mib)
	wantErr(t, err, ErrOutOfMemory)
	if calls != 1 {
		t.Errorf("it was called %d times", calls)
	}
}

func TestHooksRunOnlyWhenTheyCanHelp(t *testing.T) {
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		r.get(30 * mib)
		cache, err := r.With(Dedicated).Alloc(r.s, 16*mib)
		check(t, err)
		r.OnPressureUpTo(cache.Len, func(int) int { check(t, cache.Free()); return cache.Len() })
		_, err = r.Alloc(r.s, 35*mib)
		wantErr(t, err, ErrOutOfMemory)
		if got := r.Report().Dedicated.Live; got != 16*mib {
			t.Fatalf("a hopeless request left %d bytes of the cache", got)
		}
		r.get(32 * mib)
	})
}

func TestCompactionComesBeforeHooks(t *testing.T) {
	bothBackings(t, 32*mib, func(t *testing.T, r *rig) {
		r.OnPressure(func(int) int { t.Error("the hook ran"); return 0 })
		check(t, r.get(7*mib).Free())
		r.everyOther(60, mib/2)
		r.get(7 * mib)
	})
}

func TestCurrentPagesAreCompacted(t *testing.T) {
	bothBackings(t, 32*mib, func(t *testing.T, r *rig) {
		check(t, r.get(7*mib).Free())
		var blocks []Block
		for i := range 64 {
			blocks = append(blocks, r.filled(mib/2, byte(i)))
		}
		for i, b := range blocks {
			if i%4 != 0 {
				check(t, b.Free())
			}
		}
		for range 3 {
			r.get(7 * mib)
		}
		for i := 0; i < len(blocks); i += 4 {
			r.wantBytes(blocks[i], byte(i))
		}
		if got := r.Report(); got.BytesRelocated == 0 || got.BytesRelocated > 16*mib || got.Adaptive.OutdatedPages != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheLastPageIsJustTheSizeAsked(t *testing.T) {
	bothBackings(t, 15*mib+512, func(t *testing.T, r *rig) {
		r.get(15*mib + 300)
		if got := r.Report(); got.Reserved != 15*mib+512 || got.BytesRelocated != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestMemoryThatOthersTookIsRespected(t *testing.T) {
	bothBackings(t, 32*mib, func(t *testing.T, r *rig) {
		check(t, r.get(12*mib).Free())
		foreign := devicetest.Alloc(t, r.host, 16*mib)
		r.get(14 * mib)
		if got := r.Available(); got != 2*mib {
			t.Errorf("%d bytes are available", got)
		}
		_, err := r.Alloc(r.s, 4*mib)
		wantErr(t, err, ErrOutOfMemory)
		check(t, r.host.Free(foreign))
		r.get(4 * mib)
	})
}

func TestRanksSplitADevice(t *testing.T) {
	uuids := []string{"a", "b", "a", "a"}
	if got := [...]int{Share(64*mib, uuids, 0), Share(64*mib, uuids, 1), Share(0, uuids, 2)}; got != [...]int{20 * mib, 64 * mib, 1} {
		t.Fatalf("the shares are %v", got)
	}
	bothBackings(t, 64*mib, func(t *testing.T, r *rig) {
		check(t, r.get(60*mib).Free())
		check(t, r.SetBudget(Share(64*mib, uuids, 0)))
		ranks := []*Arena{r.Arena}
		for _, rank := range []int{2, 3} {
			a, err := New(r.host, Config{Budget: Share(64*mib, uuids, rank), WholePages: r.cfg.WholePages})
			check(t, err)
			t.Cleanup(func() { check(t, a.Close()) })
			ranks = append(ranks, a)
		}
		for _, a := range ranks { // each gets its share, though it asks for more
			s := devicetest.Stream(t, r.host)
			var err error
			for err == nil {
				_, err = a.Alloc(s, mib)
			}
			if got := a.Report(); !errors.Is(err, ErrOutOfMemory) || got.Live != 20*mib || got.Reserved != 20*mib {
				t.Errorf("%+v, error %v", got.Usage, err)
			}
			_, err = a.Alloc(s, 21*mib)
			wantErr(t, err, ErrTooBig)
		}
	})
}
