package shm

import "testing"

func TestASmallViewTakesLittleAddressSpace(t *testing.T) {
	file, _, err := createFile("heap-test", fileBytes(2))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	h := newHeap(file, 0, 2)
	if _, err := h.view(1, 0, 100<<10); err != nil {
		t.Fatal(err)
	}
	if len(h.mappings) != 1 || len(h.mappings[0]) > 4<<20 {
		t.Errorf("it has made %d mappings, the first of %d bytes", len(h.mappings), len(h.mappings[0]))
	}
	if err := h.close(); err != nil {
		t.Error(err)
	}
}
