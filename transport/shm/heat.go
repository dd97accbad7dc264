package shm

// The kernel pins every page that a peer copies from, which takes as long as the
// copy itself with small pages. So memory that is lent again and again is moved
// onto huge pages, once the pinning has cost about what the move does.
const (
	hugeBytes = 2 << 20
	hotBytes  = 3 * hugeBytes
	// The Go runtime may split a huge page again when it frees memory.
	retryBytes = 1 << 30
)

// heat counts the bytes lent from each huge page's worth of addresses. Regions
// that collide in the table restart each other's count.
type heat struct {
	regions [1024]struct {
		number uint32
		lent   int32
	}
}

func (h *heat) note(buf []byte) {
	for at, end := address(buf), address(buf)+uintptr(len(buf)); at < end; {
		number := at / hugeBytes
		next := min((number+1)*hugeBytes, end)
		r := &h.regions[number%uintptr(len(h.regions))]
		if r.number != uint32(number) {
			r.number, r.lent = uint32(number), 0
		}
		if r.lent += int32(next - at); r.lent >= hotBytes {
			r.lent = -retryBytes
			makeHuge(number*hugeBytes, hugeBytes)
		}
		at = next
	}
}
