package engine

import "math/bits"

// bufferPool recycles the memory of unexpected messages and of collectives'
// scratch. What has not been reused for a while goes back to the collector.
type bufferPool struct {
	classes [4 * 64][][]byte
	wanted  bool // since the last trim
	kept    int
}

// sizeClass rounds n up by at most a quarter.
func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(max(n, 64)-1)) - 3
	quarters := (max(n, 64)-1)>>shift + 1
	return 4*shift + quarters - 5, quarters << shift
}

func (p *bufferPool) get(n int) []byte {
	if n == 0 {
		return nil
	}
	p.wanted = true
	class, size := sizeClass(n)
	spare := p.classes[class]
	if len(spare) == 0 {
		if p.kept > max(4*size, 4<<20) { // sizes have changed
			*p = bufferPool{wanted: true}
		}
		return make([]byte, n, size)
	}
	buf := spare[len(spare)-1]
	spare[len(spare)-1], p.classes[class] = nil, spare[:len(spare)-1]
	p.kept -= size
	return buf[:n]
}

func (p *bufferPool) put(buf []byte) {
	if cap(buf) > 0 {
		class, size := sizeClass(cap(buf))
		p.classes[class] = append(p.classes[class], buf)
		p.kept += size
	}
}

// trim empties the pool if nothing has used it since the last call.
func (p *bufferPool) trim() {
	if !p.wanted && p.kept > 1<<20 {
		*p = bufferPool{}
	}
	p.wanted = false
}
