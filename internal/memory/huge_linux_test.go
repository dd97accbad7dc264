package memory

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// untouchedRegion maps the range of one huge page.
func untouchedRegion(t *testing.T) []byte {
	t.Helper()
	var m Mapper
	t.Cleanup(func() { m.Close() })
	region, err := m.Map(HugeBytes)
	if err != nil {
		t.Fatal(err)
	}
	return region
}

func writeEveryPage(region []byte) {
	for at := 0; at < len(region); at += PageBytes {
		region[at] = 1
	}
}

func TestHeatMakesNoUntouchedPageResident(t *testing.T) {
	region := untouchedRegion(t)
	lastIsResident := func() bool {
		pages := make([]byte, HugeBytes/PageBytes)
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, Address(region), HugeBytes, uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
			t.Fatal(errno)
		}
		return pages[len(pages)-1]&1 != 0
	}
	region[0] = 1
	if lastIsResident() {
		t.Skip("this kernel gives every mapping huge pages")
	}
	var h Heat
	for range 2 * hotBytes / (32 << 10) {
		h.Note(region[:32<<10])
	}
	if lastIsResident() {
		t.Error("the last page is resident")
	}
}

func TestOnlyWrittenPagesCountAsResident(t *testing.T) {
	region := untouchedRegion(t)
	sum := 0
	for at := 0; at < len(region); at += PageBytes {
		sum += int(region[at])
	}
	if resident(Address(region)) || sum != 0 {
		t.Error("pages that were only read count")
	}
	writeEveryPage(region)
	if !resident(Address(region)) {
		t.Error("written pages do not count")
	}
}

func TestPatientHeatCountsOnlyUsesThatSmallPagesSlow(t *testing.T) {
	region := untouchedRegion(t)
	writeEveryPage(region)
	moves := func(use func(*Heat, []byte), n int) bool {
		h := &Heat{Patient: true}
		for range 2 * patientBytes / n {
			use(h, region[:n])
		}
		return h.Huge(region[:n])
	}
	if moves((*Heat).Note, HugeBytes) || moves((*Heat).NoteScattered, HugeBytes/2) {
		t.Error("a buffer was moved for nothing")
	}
	if !moves((*Heat).NoteRead, HugeBytes/2) && makeHuge(Address(region)) { // a machine may have no huge pages to give
		t.Error("a buffer that peers read was not moved")
	}
}
