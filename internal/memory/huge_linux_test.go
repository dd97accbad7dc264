package memory

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestHeatMakesNoUntouchedPageResident(t *testing.T) {
	var m Mapper
	defer m.Close()
	region, err := m.Map(HugeBytes)
	if err != nil {
		t.Fatal(err)
	}
	// Where every mapping gets huge pages, the kernel would fill this one at its first touch.
	_ = unix.Madvise(region, unix.MADV_NOHUGEPAGE)
	region[0] = 1
	_ = unix.Madvise(region, unix.MADV_HUGEPAGE) // or a collapse would be refused anyway
	var h Heat
	for range 2 * hotBytes / (32 << 10) {
		h.Note(region[:32<<10])
	}
	pages := make([]byte, HugeBytes/PageBytes)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, Address(region), HugeBytes, Address(pages)); errno != 0 || pages[len(pages)-1]&1 != 0 {
		t.Errorf("the last page is resident (%v)", errno)
	}
}

func TestOnlyWrittenPagesCountAsResident(t *testing.T) {
	var m Mapper
	defer m.Close()
	region, err := m.Map(HugeBytes)
	if err != nil {
		t.Fatal(err)
	}
	sum := 0
	for at := 0; at < len(region); at += PageBytes {
		sum += int(region[at])
	}
	if resident(Address(region)) || sum != 0 {
		t.Error("pages that were only read count")
	}
	for at := 0; at < len(region); at += PageBytes {
		region[at] = 1
	}
	if !resident(Address(region)) {
		t.Error("written pages do not count")
	}
}
