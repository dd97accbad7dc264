package memory

import "testing"

func TestAMapperRepeatsNoAddressAndStaysBounded(t *testing.T) {
	var m Mapper
	defer m.Close()
	seen := map[uintptr]bool{}
	for i := range 3 * quarantineCount {
		n := []int{1, HugeBytes + 1, reservationBytes}[i%3]
		pages, err := m.Map(n)
		if err != nil || len(pages) < n || Address(pages)%uintptr(Alignment(n)) != 0 {
			t.Fatalf("Map(%d) gave %d bytes at %x: %v", n, len(pages), Address(pages), err)
		}
		if seen[Address(pages)] && i < quarantineCount {
			t.Fatalf("mapping %d repeats an address", i)
		}
		seen[Address(pages)] = true
		if found, ours := m.Find(pages[1:]); found != nil || !ours {
			t.Fatal("Find misjudges the middle of a mapping")
		}
		if err := m.Unmap(pages); err != nil {
			t.Fatal(err)
		}
	}
	if _, ours := m.Find(make([]byte, 1)); ours || len(m.reservations) > quarantineCount+1 {
		t.Errorf("it claims the heap, or keeps %d reservations", len(m.reservations))
	}
}
