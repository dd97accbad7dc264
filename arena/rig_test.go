package arena

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

var check = devicetest.Check

// A rig is an arena on a host device whose operations can be made to fail. When
// the test ends, its books must balance and nothing may be left on the device.
type rig struct {
	*Arena
	t      *testing.T
	host   *host.Device
	faulty *devicetest.Faulty
	s      device.Stream
}

func newRig(t *testing.T, capacity int, cfg Config) *rig {
	t.Helper()
	r := &rig{t: t, host: devicetest.Host(t, host.Config{Capacity: capacity})}
	r.faulty = devicetest.NewFaulty(r.host)
	r.s = devicetest.Stream(t, r.faulty)
	var err error
	r.Arena, err = New(r.faulty, cfg)
	check(t, err)
	t.Cleanup(func() {
		if !r.closed {
			audit(t, r.heap)
		}
		check(t, r.Close())
		if st := r.host.Stats(); st.DeviceBytes != 0 || st.ReservedBytes != 0 {
			t.Errorf("left on the device: %+v", st)
		}
	})
	return r
}

// bothBackings runs a test on address ranges and on whole pages.
func bothBackings(t *testing.T, capacity int, test func(t *testing.T, r *rig)) {
	t.Run("ranges", func(t *testing.T) { test(t, newRig(t, capacity, Config{})) })
	t.Run("whole", func(t *testing.T) { test(t, newRig(t, capacity, Config{WholePages: true})) })
}

// onWholePages runs a test of the rules for pages that are one allocation.
func onWholePages(t *testing.T, capacity int, test func(t *testing.T, r *rig)) {
	test(t, newRig(t, capacity, Config{WholePages: true}))
}

func (r *rig) get(n int) Block {
	r.t.Helper()
	b, err := r.Alloc(r.s, n)
	check(r.t, err)
	return b
}

// filled returns a block of n bytes of the given value.
func (r *rig) filled(n int, value byte) Block {
	r.t.Helper()
	b := r.get(n)
	buf, err := b.Hold(r.s)
	check(r.t, errors.Join(err, r.s.Fill(buf, value), b.Unhold()))
	return b
}

// where returns b's addresses at this moment.
func (r *rig) where(b Block) device.Buffer {
	r.t.Helper()
	buf, err := b.Hold(r.s)
	check(r.t, errors.Join(err, b.Unhold()))
	return buf
}

func (r *rig) wantBytes(b Block, value byte) {
	r.t.Helper()
	if got := devicetest.Get[byte](r.t, r.s, r.where(b)); bytes.Count(got, []byte{value}) != b.Len() {
		r.t.Fatalf("a block of %d bytes does not hold %d throughout", b.Len(), value)
	}
}

// wantPages checks the adaptive pool's whole pages. Address ranges have no such rules.
func (r *rig) wantPages(size, pages, outdated int) {
	r.t.Helper()
	if p := r.Report().Adaptive; r.cfg.WholePages && (p.PageSize != size || p.Pages != pages || p.OutdatedPages != outdated) {
		r.t.Fatalf("got %d pages, %d outdated, page size %d; want %d, %d, %d", p.Pages, p.OutdatedPages, p.PageSize, pages, outdated, size)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// audit recomputes the arena's books from its spans.
func audit(t *testing.T, h *heap) {
	t.Helper()
	filed := map[*span]*index{}
	indexes := []*index{&h.shut}
	for i := range h.pools {
		indexes = append(indexes, &h.pools[i].holes)
		for _, l := range h.lines {
			indexes = append(indexes, &l.free[i])
		}
	}
	for _, x := range indexes {
		for s := range x.from(0) {
			filed[s] = x
		}
	}
	live, held, reserved := 0, 0, 0
	for pg := range h.pages() {
		at, blocks, backed := 0, 0, 0
		for s := pg.first; s != nil; s = s.next {
			var want *index
			switch {
			case s.state == hole:
				want = &pg.pool.holes
			case s.state == free && pg.open:
				want = &s.line.free[pg.pool.id]
			case s.state == free:
				want = &h.shut
			case s.owner == nil && pg.fixes(s) && slices.Contains(pg.guarded[roundDown(s.off, device.Granule)].unused, s):
			case s.owner == nil || s.owner.span != s:
				t.Fatalf("span %+v is taken by nobody", s)
			default:
				blocks++
				live += s.owner.len
				held += min(s.owner.holds, 1) * s.owner.len
			}
			unmerged := s.state != taken && s.next.is(s.state) && (s.state == hole || s.next.line == s.line)
			if s.off != at || s.page != pg || s.next != nil && s.next.prev != s || s.len <= 0 || s.off%alignment != 0 || filed[s] != want || unmerged {
				t.Fatalf("span %+v at %d is misplaced, misfiled or unmerged", s, at)
			}
			delete(filed, s)
			at += s.len
			if s.state != hole {
				backed += s.len
			}
		}
		if at != pg.mem.Len || blocks != pg.blocks || backed != pg.backed {
			t.Fatalf("page %+v has %d bytes, %d blocks and %d backed", pg, at, blocks, backed)
		}
		auditChunks(t, pg)
		reserved += backed
	}
	if len(filed) > 0 || live != h.total.Live || held != h.held || reserved != h.total.Reserved {
		t.Fatalf("%d stray spans, %d live, %d reserved; the books say %+v", len(filed), live, reserved, h.total)
	}
}

// auditChunks checks that an address range has chunks behind all but its holes.
func auditChunks(t *testing.T, pg *page) {
	t.Helper()
	chunks := pg.chunks
	for s := pg.first; s != nil && !pg.whole; s = s.next {
		if s.state == hole || s.prev != nil && s.prev.state != hole {
			continue
		}
		last := s
		for last.next != nil && last.next.state != hole {
			last = last.next
		}
		at := s.off
		for len(chunks) > 0 && chunks[0].off == at {
			at, chunks = chunks[0].end(), chunks[1:]
		}
		if at != last.end() {
			t.Fatalf("the spans from %d to %d have chunks up to %d", s.off, last.end(), at)
		}
	}
	if len(chunks) > 0 {
		t.Fatalf("chunks %v are behind holes", chunks)
	}
}
