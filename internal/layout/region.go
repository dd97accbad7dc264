package layout

import "unsafe"

// Region is Len bytes of the packed form of a layout over some memory. Without a layout it
// is all of that memory.
type Region struct {
	Memory []byte
	Layout *Layout
	Unit   int // bytes
	Len    int
	at     int
}

// Plain returns the region of contiguous memory.
func Plain(memory []byte) Region { return Region{Memory: memory, Len: len(memory)} }

// Over returns the layout's region of some memory. It reports false if a run lies outside.
func (l *Layout) Over(memory []byte, unit int) (Region, bool) {
	if l.low < 0 || l.high > len(memory)/unit {
		return Region{}, false
	}
	if l.isRun() {
		return Plain(memory[l.low*unit : l.high*unit]), true
	}
	return Region{Memory: memory, Layout: l, Unit: unit, Len: l.size * unit}, true
}

// Start is where the region begins in its layout's packed form.
func (r Region) Start() int { return r.at }

// Reach is the contiguous memory within which the region lies.
func (r Region) Reach() []byte {
	if r.Layout == nil {
		return r.Memory
	}
	return r.Memory[r.Layout.low*r.Unit : r.Layout.high*r.Unit]
}

// Slice returns n bytes of the region from at on. They have no layout if they lie in one run.
func (r Region) Slice(at, n int) Region {
	if r.Layout == nil {
		return Plain(r.Memory[at:][:n])
	}
	var first Strip
	r.walk(at, n, func(s Strip, _ []int) bool {
		first = s
		return false
	}, nil)
	if first.Length == n {
		return Plain(r.Memory[first.Offset:][:n])
	}
	r.at, r.Len = r.at+at, n
	return r
}

func (r *Region) walk(at, n int, visit visitor, records recordVisitor) {
	if at < 0 || n < 0 || at+n > r.Len {
		panic("layout: range outside the region")
	}
	if n > 0 {
		r.Layout.walk(0, r.Unit, r.at+at, n, visit, records)
	}
}

// Pack fills dst with the region's bytes from at on.
func (r *Region) Pack(dst []byte, at int) {
	if r.Layout == nil {
		copy(dst, r.Memory[at:][:len(dst)])
		return
	}
	r.convert(dst, at, false)
}

// Unpack stores src as the region's bytes from at on.
func (r *Region) Unpack(at int, src []byte) {
	if r.Layout == nil {
		copy(r.Memory[at:][:len(src)], src)
		return
	}
	r.convert(src, at, true)
}

// convert packs or unpacks the bytes from at on of a region that has a layout.
func (r *Region) convert(rest []byte, at int, unpack bool) {
	r.walk(at, len(rest), func(s Strip, places []int) bool {
		packed, spread := unsafe.Pointer(&rest[0]), unsafe.Pointer(&r.Memory[0])
		switch {
		case places != nil:
			copyListed(packed, spread, s, places, unpack)
		case unpack:
			copyRuns(unsafe.Add(spread, s.Offset), s.Stride, packed, s.Length, s.Length, s.Count)
		default:
			copyRuns(packed, s.Length, unsafe.Add(spread, s.Offset), s.Stride, s.Length, s.Count)
		}
		rest = rest[s.Length*s.Count:]
		return true
	}, func(s Strip, fields []span) {
		copyRecords(unsafe.Pointer(&rest[0]), unsafe.Pointer(&r.Memory[0]), s, fields, r.Unit, unpack)
		rest = rest[s.Length*s.Count:]
	})
}

// Copy copies src to the start of dst, which it must not overlap.
func Copy(dst, src Region) {
	switch {
	case src.Layout == nil:
		dst.Unpack(0, src.Memory)
	case dst.Layout == nil:
		src.Pack(dst.Memory[:src.Len], 0)
	default:
		var staging [8 << 10]byte
		for at := 0; at < src.Len; at += len(staging) {
			piece := staging[:min(len(staging), src.Len-at)]
			src.Pack(piece, at)
			dst.Unpack(at, piece)
		}
	}
}
