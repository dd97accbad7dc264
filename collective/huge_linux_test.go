package collective_test

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/memory"
)

// touchedMapping returns memory with a range of its own in the process's maps.
func touchedMapping(t *testing.T) []byte {
	const size = 4 * memory.HugeBytes // a move can fail by chance, and one of several is enough
	whole, err := unix.Mmap(-1, 0, size+2*memory.PageBytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(whole) })
	buf := whole[memory.PageBytes:][:size]
	if err := unix.Mprotect(buf, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	copy(buf, filled[byte](size, 1))
	return buf
}

func hasHugePages(t *testing.T, mapping []byte) bool {
	maps, err := os.ReadFile("/proc/self/smaps")
	start := strconv.FormatUint(uint64(memory.Address(mapping)), 16)
	found := regexp.MustCompile(`(?ms)^` + start + `-.*?AnonHugePages: *(\d+)`).FindSubmatch(maps)
	if found == nil {
		t.Skip("the kernel does not list the mapping's huge pages:", err)
	}
	return string(found[1]) != "0"
}

func TestBesideFastQueuesOnlyABufferThatPeersReadGetsHugePages(t *testing.T) {
	const rounds, never = 70, 1 << 30
	var heat memory.Heat
	probe := touchedMapping(t)
	given := hasHugePages(t, probe)
	for range rounds {
		heat.Note(probe)
	}
	if given || !hasHugePages(t, probe) {
		t.Skip("this machine gives huge pages to all memory, or to none")
	}
	for _, idleAfter := range []int{0, never} {
		buffers := [2][]byte{touchedMapping(t), touchedMapping(t)}
		counts := runCounting(t, idleAfter, host{fastQueues: true}, func(ctx context.Context, c comm) (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				err = collective.Bcast(ctx, c, buffers[c.Rank()], 0)
			}
			return err
		})
		if read := counts[1].read > 0; hasHugePages(t, buffers[0]) != read || hasHugePages(t, buffers[1]) {
			t.Errorf("the peer read %d bytes, and the wrong buffers have huge pages", counts[1].read)
		}
	}
}
