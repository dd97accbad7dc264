package ring

import (
	"iter"
	"slices"
)

// A record is a block's state on the host: pinned, pageable or in the ring's file.
type record struct {
	bytes   []byte // a pageable one is made when it is first stored
	pinned  bool
	spilled bool
	at      int64 // in the file
	read    bool  // the transfer stream may still be reading it
}

// readRecord fills dst with the bytes of a record from off on.
func (r *Ring) readRecord(rec *record, dst []byte, off int) error {
	if rec.spilled {
		return r.spill.read(dst, rec.at+int64(off))
	}
	copy(dst, rec.bytes[off:])
	return nil
}

// writeRecord is the reverse of readRecord.
func (r *Ring) writeRecord(rec *record, src []byte, off int) error {
	if rec.spilled {
		return r.spill.write(src, rec.at+int64(off))
	}
	copy(rec.bytes[off:], src)
	return nil
}

// synchronous reports whether copying the block holds up the caller.
func (r *Ring) synchronous(block int) bool { return !r.records[block].pinned && r.staging == nil }

// pin returns n pinned bytes, or nil if the budget or the device has none. The
// pool is locked.
func (p *Pool) pin(n int) []byte {
	if n == 0 || n > p.cfg.PinnedBytes-p.pinned {
		return nil
	}
	bytes, err := p.dev.AllocPinned(n)
	if err != nil {
		p.pinErr = err
		return nil
	}
	p.pinned += n
	return bytes
}

func (p *Pool) unpin(bytes []byte) error {
	p.pinned -= len(bytes)
	return p.dev.FreePinned(bytes)
}

// planRecords gives the best host memory to the blocks that stream: pinned, then
// pageable, then the file. Each kind is spread evenly, so that the copiers' work
// is too. Memory from before a reset is dealt out again.
func (r *Ring) planRecords(streamed, resident []int) error {
	var pinned, pageable [][]byte
	for _, rec := range r.records {
		if rec.pinned {
			pinned = append(pinned, rec.bytes)
		} else if rec.bytes != nil {
			pageable = append(pageable, rec.bytes)
		}
	}
	clear(r.records)

	p, size := r.pool, r.layout.size()
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(pinned) < len(streamed) {
		bytes := p.pin(size)
		if bytes == nil {
			break
		}
		pinned = append(pinned, bytes)
	}
	// deal takes n blocks that have no record yet.
	deal := func(n int) []int {
		var chosen, more []int
		chosen, streamed = pick(streamed, n)
		more, resident = pick(resident, n-len(chosen))
		return append(chosen, more...)
	}
	for i, block := range deal(len(pinned)) {
		r.records[block] = record{bytes: pinned[i], pinned: true}
	}

	p.pageable -= r.shape.pageable * r.shape.recordBytes
	room := len(r.records)
	if p.cfg.SpillDir != "" && size > 0 {
		room = (p.cfg.PageableBytes - p.pageable) / size
	}
	inMemory := deal(room)
	for i, block := range inMemory[:min(len(inMemory), len(pageable))] {
		r.records[block].bytes = pageable[i]
	}
	p.pageable += len(inMemory) * size

	spilled := slices.Sorted(slices.Values(deal(len(r.records))))
	r.shape = shape{size, len(pinned), len(inMemory), len(spilled), r.staging != nil}
	return r.planSpill(spilled)
}

// pick divides blocks into up to n that are evenly spaced, and the rest.
func pick(blocks []int, n int) (chosen, rest []int) {
	from := 0
	for i := range spread(min(n, len(blocks)), len(blocks)) {
		chosen, rest = append(chosen, blocks[i]), append(rest, blocks[from:i]...)
		from = i + 1
	}
	return chosen, append(rest, blocks[from:]...)
}

// spread yields k of the numbers below n, evenly spaced.
func spread(k, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range k {
			if !yield((2*i + 1) * n / (2 * k)) {
				return
			}
		}
	}
}
