package memory

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestEveryKindOfCopyMovesExactlyItsBytes(t *testing.T) {
	const margin = 64
	random := rand.New(rand.NewPCG(1, 2))
	source := make([]byte, 2<<20)
	for i := range source {
		source[i] = byte(random.Uint32()) | 1
	}
	for _, n := range []int{0, 1, vectorBytes - 1, vectorBytes, 4096, 4097, 16 << 10, 70001, 1<<20 + 191} {
		for _, shift := range []int{0, 1, 8, 63, 64, 65, 4095} {
			for name, move := range map[string]func(dst, src []byte){"Copy": Copy, "Stream": Stream} {
				src, room := source[margin:][:n], make([]byte, margin+shift+n+margin)
				want := bytes.Clone(room)
				copy(want[margin+shift:], src)
				move(room[margin+shift:], src)
				if !bytes.Equal(room, want) {
					t.Errorf("%s of %d bytes, shifted by %d, is wrong", name, n, shift)
				}
			}
		}
	}
}
