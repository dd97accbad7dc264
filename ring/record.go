package ring

import "iter"

// A record is a block's state in host memory.
type record struct {
	bytes  []byte // a pageable one is made when it is first stored
	pinned bool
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

// planRecords pins as many records as it can for the blocks that stream, and
// spreads them evenly, so that the copiers' work is spread evenly too. Records
// from before a reset are dealt out again.
func (r *Ring) planRecords(streamed []int) {
	var pinned, pageable [][]byte
	for _, rec := range r.records {
		if rec.pinned {
			pinned = append(pinned, rec.bytes)
		} else if rec.bytes != nil {
			pageable = append(pageable, rec.bytes)
		}
	}
	clear(r.records)

	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(pinned) < len(streamed) {
		bytes := p.pin(r.layout.size())
		if bytes == nil {
			break
		}
		pinned = append(pinned, bytes)
	}
	r.shape = shape{r.layout.size(), len(pinned), len(r.records) - len(pinned), r.staging != nil}
	for i := range spread(min(len(pinned), len(streamed)), len(streamed)) {
		r.records[streamed[i]], pinned = record{pinned[0], true}, pinned[1:]
	}
	for i := range r.records {
		switch rec := &r.records[i]; {
		case rec.pinned:
		case len(pinned) > 0:
			*rec, pinned = record{pinned[0], true}, pinned[1:]
		case len(pageable) > 0:
			rec.bytes, pageable = pageable[0], pageable[1:]
		}
	}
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
