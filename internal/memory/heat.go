package memory

import "unsafe"

// HugeBytes is the size of a huge page.
const HugeBytes = 2 << 20

const (
	hotBytes, patientBytes = 3 * HugeBytes, 64 * HugeBytes
	// A smaller buffer always goes through a queue, and stays in the caches.
	leastBytes = 16 << 10
	// The Go runtime may split a huge page again when it frees memory.
	retryBytes = 1 << 30
)

// Heat moves buffers that are used again and again onto huge pages, once small ones
// have cost about what the move does. The kernel pins each page that a peer copies
// from, which with small pages takes as long as the copy; and a copy that no cache
// holds runs a third slower on them. A range with an untouched page is left alone.
type Heat struct {
	// Patient says that a plain copy through a queue is as fast from small pages, and is the usual
	// way. Only other uses count then, and more of them, since a move can take milliseconds.
	Patient bool
	// regions counts the bytes used in each huge page's worth of addresses. Those
	// that collide here restart each other's count.
	regions [1024]struct {
		number uint32
		used   int32
		huge   bool
	}
}

// Note counts one use of a buffer.
func (h *Heat) Note(buf []byte) {
	if len(buf) > leastBytes && !h.Patient {
		h.note(buf)
	}
}

// NoteRead counts a use in which a peer has itself read the buffer. Unless Patient, Note has counted that.
func (h *Heat) NoteRead(buf []byte) {
	if len(buf) > leastBytes && h.Patient {
		h.note(buf)
	}
}

// NoteScattered is Note for a use of a little of each page.
func (h *Heat) NoteScattered(buf []byte) {
	if len(buf) > HugeBytes || len(buf) > leastBytes && !h.Patient {
		h.note(buf)
	}
}

func (h *Heat) note(buf []byte) {
	at := Address(buf)
	for end := at + uintptr(len(buf)); at < end; {
		next := min((at/HugeBytes+1)*HugeBytes, end)
		h.count(at/HugeBytes, int(next-at))
		at = next
	}
}

// Huge reports whether the middle of a buffer has been moved.
func (h *Heat) Huge(buf []byte) bool {
	number := (Address(buf) + uintptr(len(buf)/2)) / HugeBytes
	r := &h.regions[number%uintptr(len(h.regions))]
	return r.huge && r.number == uint32(number)
}

// Sample counts the use of n scattered bytes, all at the place of one of them.
func (h *Heat) Sample(one *byte, n int) {
	h.count(uintptr(unsafe.Pointer(one))/HugeBytes, min(n, HugeBytes))
}

func (h *Heat) count(number uintptr, n int) {
	r := &h.regions[number%uintptr(len(h.regions))]
	if r.number != uint32(number) {
		r.number, r.used, r.huge = uint32(number), 0, false
	}
	r.used += int32(n)
	if r.used >= patientBytes || r.used >= hotBytes && !h.Patient {
		r.used = -retryBytes
		r.huge = makeHuge(number * HugeBytes)
	}
}
