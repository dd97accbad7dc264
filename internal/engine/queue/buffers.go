package queue

import "math/bits"

// Buffers recycles byte slices. The zero value is empty.
type Buffers struct {
	classes [4 * 64][][]byte
	used    bool // since the last Trim
	kept    int  // bytes
}

// sizeClass rounds n up by at most a quarter.
func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(max(n, 64)-1)) - 3
	quarters := (max(n, 64)-1)>>shift + 1
	return 4*shift + quarters - 5, quarters << shift
}

// Get returns n bytes with any contents.
func (b *Buffers) Get(n int) []byte {
	if n == 0 {
		return nil
	}
	b.used = true
	class, size := sizeClass(n)
	spare := b.classes[class]
	if len(spare) == 0 {
		if b.kept > max(4*size, 4<<20) { // the program has moved on to other sizes
			*b = Buffers{used: true}
		}
		return make([]byte, n, size)
	}
	buf := spare[len(spare)-1]
	spare[len(spare)-1], b.classes[class] = nil, spare[:len(spare)-1]
	b.kept -= size
	return buf[:n]
}

// Put takes back a result of Get.
func (b *Buffers) Put(buf []byte) {
	if cap(buf) > 0 {
		class, size := sizeClass(cap(buf))
		b.classes[class] = append(b.classes[class], buf)
		b.kept += size
	}
}

// Trim leaves the buffers to the collector if none was taken since the last Trim.
func (b *Buffers) Trim() {
	if !b.used && b.kept > 1<<20 {
		*b = Buffers{}
	}
	b.used = false
}
