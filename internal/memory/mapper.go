package memory

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// reservationBytes is the least address space that a Mapper takes at a time.
	reservationBytes = 64 << 20
	// Addresses that were unmapped stay reserved up to these limits. That costs no
	// memory, but the kernel limits a process's mappings and address space.
	quarantineCount = 1024
	quarantineBytes = 1 << 40
)

// Mapper hands out zeroed pages outside the Go heap. It does not hand out an address
// again, so touching memory that was unmapped faults and corrupts nothing. The zero
// value is ready.
type Mapper struct {
	reservations []*reservation // oldest first; new mappings come from the last
	mapped       map[uintptr]mapping
}

// reservation is a range of addresses that is used once, from its start on.
type reservation struct {
	memory   []byte
	used     int
	mappings int
}

type mapping struct {
	pages []byte
	in    *reservation
}

// Map returns at least n bytes, in whole pages.
func (m *Mapper) Map(n int) ([]byte, error) {
	n = (n + PageBytes - 1) &^ (PageBytes - 1)
	r, err := m.reserve(n + Alignment(n))
	if err != nil {
		return nil, err
	}
	start := r.used + int(-Address(r.memory[r.used:]))&(Alignment(n)-1)
	pages := r.memory[start : start+n : start+n]
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return nil, err
	}
	r.used = start + n
	r.mappings++
	if m.mapped == nil {
		m.mapped = map[uintptr]mapping{}
	}
	m.mapped[Address(pages)] = mapping{pages, r}
	return pages, nil
}

// reserve returns a reservation with room for n bytes.
func (m *Mapper) reserve(n int) (*reservation, error) {
	if last := len(m.reservations) - 1; last >= 0 && m.reservations[last].used+n <= len(m.reservations[last].memory) {
		return m.reservations[last], nil
	}
	var memory []byte
	var err error
	// Under a limit on address space, the quarantine gives way.
	for _, keep := range []int{quarantineBytes, 0} {
		m.trim(keep)
		if memory, err = unix.Mmap(-1, 0, max(n, reservationBytes), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
			m.reservations = append(m.reservations, &reservation{memory: memory})
			return m.reservations[len(m.reservations)-1], nil
		}
	}
	return nil, err
}

// trim gives the oldest unused reservations back to the kernel.
func (m *Mapper) trim(keepBytes int) {
	count, bytes := 0, 0
	for i, r := range slices.Backward(m.reservations) {
		if r.mappings > 0 {
			continue
		}
		count++
		bytes += len(r.memory)
		if count > quarantineCount || bytes > keepBytes {
			_ = unix.Munmap(r.memory) // on failure the addresses merely stay reserved
			m.reservations = slices.Delete(m.reservations, i, i+1)
		}
	}
}

// Find returns the result of Map that starts where buf does, or nil. Ours says
// whether buf lies in memory that is or was this Mapper's.
func (m *Mapper) Find(buf []byte) (pages []byte, ours bool) {
	if found, ok := m.mapped[Address(buf)]; ok {
		return found.pages, true
	}
	return nil, slices.ContainsFunc(m.reservations, func(r *reservation) bool { return Overlap(r.memory, buf) })
}

// Unmap frees a result of Map.
func (m *Mapper) Unmap(pages []byte) error {
	m.mapped[Address(pages)].in.mappings--
	delete(m.mapped, Address(pages))
	return remap(pages, unix.PROT_NONE)
}

// Close frees everything.
func (m *Mapper) Close() (err error) {
	for _, r := range m.reservations {
		err = errors.Join(err, unix.Munmap(r.memory))
	}
	*m = Mapper{}
	return err
}
