package arena

import (
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/device"
)

// A chunk is one physical allocation behind a part of an address range. The
// driver's work goes by chunks, not by bytes, so large ones are cheaper; but a
// chunk can be remapped or released only when no block touches it.
type chunk struct{ off, len int }

func (c chunk) end() int { return c.off + c.len }

// chunkFrom returns the index of the first chunk that starts at or after off.
func (pg *page) chunkFrom(off int) int {
	return sort.Search(len(pg.chunks), func(i int) bool { return pg.chunks[i].off >= off })
}

// chunksWithin returns the chunks that lie wholly between lo and hi.
func (pg *page) chunksWithin(lo, hi int) []chunk {
	first, end := pg.chunkFrom(lo), pg.chunkFrom(hi)
	if end > first && pg.chunks[end-1].end() > hi {
		end--
	}
	return pg.chunks[first:end]
}

func bytesOf(chunks []chunk) int {
	if len(chunks) == 0 {
		return 0
	}
	return chunks[len(chunks)-1].end() - chunks[0].off
}

// idleWithin returns the bytes of a free span's whole chunks that touch lo to hi.
func (s *span) idleWithin(lo, hi int) int {
	chunks := s.page.chunksWithin(s.off, s.end())
	first := sort.Search(len(chunks), func(i int) bool { return chunks[i].end() > lo })
	end := sort.Search(len(chunks), func(i int) bool { return chunks[i].off >= hi })
	return bytesOf(chunks[first:end])
}

// runsOf counts the runs of chunks that lie end to end. One call unmaps a run.
func runsOf(chunks []chunk) (runs int) {
	for i, c := range chunks {
		if i == 0 || chunks[i-1].end() != c.off {
			runs++
		}
	}
	return runs
}

// attach notes that chunks of the given lengths now lie end to end from off on.
func (h *heap) attach(pg *page, off int, chunks []chunk) {
	at := pg.chunkFrom(off)
	pg.chunks = slices.Insert(pg.chunks, at, chunks...)
	for i, c := range chunks {
		pg.chunks[at+i].off = off
		off += c.len
		h.account(pg, c.len)
		h.work.BytesBacked += c.len
	}
}

// detach forgets the chunks between lo and hi, and returns them.
func (h *heap) detach(pg *page, lo, hi int) []chunk {
	first, end := pg.chunkFrom(lo), pg.chunkFrom(hi)
	chunks := slices.Clone(pg.chunks[first:end])
	pg.chunks = slices.Delete(pg.chunks, first, end)
	h.account(pg, lo-hi)
	return chunks
}

// An idleRun is whole chunks that lie end to end in one free span.
type idleRun struct {
	span   *span
	chunks []chunk // a part of the page's list, good until that changes
}

func (r idleRun) lo() int  { return r.chunks[0].off }
func (r idleRun) hi() int  { return r.chunks[len(r.chunks)-1].end() }
func (r idleRun) len() int { return r.hi() - r.lo() }

func bytesIn(runs []idleRun) (n int) {
	for _, r := range runs {
		n += r.len()
	}
	return n
}

// idleChunks finds at least want bytes of chunks that no block touches, or all
// that there are. It starts with short spans, which are the least likely to serve
// a request. If accept is not nil, it is asked about each chunk in turn.
func (h *heap) idleChunks(want int, accept func(chunk) bool) (runs []idleRun) {
	for s := range h.longFreeSpans() {
		if want <= 0 {
			break
		}
		chunks := s.page.chunksWithin(s.off, s.end())
		// Starting where a hole adjoins keeps the rest of the span together.
		at, step := len(chunks)-1, -1
		if s.prev.is(hole) {
			at, step = 0, 1
		}
		n := 0
		for n < len(chunks) && want > 0 && (accept == nil || accept(chunks[at+n*step])) {
			want -= chunks[at+n*step].len
			n++
		}
		if n > 0 {
			first := min(at, at+(n-1)*step)
			runs = append(runs, idleRun{s, chunks[first : first+n]})
		}
	}
	return runs
}

// longFreeSpans yields the free spans that are long enough to hold a chunk.
func (h *heap) longFreeSpans() iter.Seq[*span] {
	return func(yield func(*span) bool) {
		for _, l := range h.lines {
			for _, id := range [...]int{persistentPool, smallPool, adaptivePool} {
				for s := range l.free[id].from(device.Granule) {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

// takeIdle takes the spans of idle runs, once the device is done with them.
func (h *heap) takeIdle(runs []idleRun) ([]*span, error) {
	for _, r := range runs {
		if err := h.settle(r.span.line, r.span.tick); err != nil {
			return nil, err
		}
	}
	spans := make([]*span, len(runs))
	for i, r := range runs {
		spans[i] = h.take(r.span, r.lo(), r.hi())
	}
	return spans, nil
}

// unback gives idle chunks back to the driver.
func (h *heap) unback(runs []idleRun) error {
	spans, err := h.takeIdle(runs)
	for _, s := range spans {
		if err == nil {
			err = h.dev.Unback(s.buffer())
		}
		if err != nil {
			h.give(s, free)
			continue
		}
		h.work.DriverCalls += 1 + len(h.detach(s.page, s.off, s.end()))
		h.give(s, hole)
	}
	if err != nil {
		return fmt.Errorf("arena: releasing idle memory: %w", err)
	}
	return nil
}

// remap moves the chunks behind some parts of address ranges, in order, to the
// start of a hole that has been taken. It leaves all spans as they are.
func (h *heap) remap(to *span, from []extent) error {
	buffers := make([]device.Buffer, len(from))
	for i, e := range from {
		buffers[i] = e.buffer()
	}
	if err := h.dev.Remap(to.buffer().Ptr, buffers...); err != nil {
		return fmt.Errorf("arena: remapping memory: %w", err)
	}
	var chunks []chunk
	for _, e := range from {
		chunks = append(chunks, h.detach(e.page, e.lo, e.hi)...)
	}
	h.attach(to.page, to.off, chunks)
	h.work.DriverCalls += len(chunks) + 1 + len(from)
	return nil
}

// An extent is a part of a page.
type extent struct {
	page   *page
	lo, hi int
}

func (e extent) len() int { return e.hi - e.lo }

func (e extent) buffer() device.Buffer { return e.page.mem.Slice(e.lo, e.len()) }

// create puts new chunks of the given size behind unbacked addresses.
func (h *heap) create(e extent, size int) error {
	if err := h.dev.BackChunks(e.buffer(), size); err != nil {
		h.work.DriverCalls++
		return fmt.Errorf("arena: backing %d bytes: %w", e.len(), err)
	}
	var chunks []chunk
	for left := e.len(); left > 0; left -= size {
		chunks = append(chunks, chunk{len: min(left, size)})
	}
	h.attach(e.page, e.lo, chunks)
	h.work.DriverCalls += 2*len(chunks) + 1
	return nil
}

// largestChunk is far past the size at which the driver's calls cease to matter.
const largestChunk = 256 * mib

// chunkSize returns the size of the chunks to create for a request. Each gap
// between blocks may strand about one chunk. Compaction closes the gaps between
// movable blocks, so for those a chunk only has to be a small part of the slack.
// Gaps between held blocks stay, so there it is a small part of the block too, and
// shrinks as the limit nears.
func (h *heap) chunkSize(q *request) int {
	slack := min(h.slack(q.size), (h.total.PeakLive+q.size)/32)
	size := max(slack/16, min(q.size/2, slack/4))
	if q.pool.id == smallPool {
		size = 0
	} else if h.mostlyFixed(q) {
		size = min(q.size/32, slack/16, (q.limit-h.total.Reserved)/8)
	}
	return max(roundDown(min(size, largestChunk), device.Granule), device.Granule)
}

// mostlyFixed reports whether a good part of the blocks around a request cannot move.
func (h *heap) mostlyFixed(q *request) bool {
	return !q.pool.compacts() || h.held > h.total.Live/8
}
