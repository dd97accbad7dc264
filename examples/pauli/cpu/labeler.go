package cpu

import "math/bits"

// A labeler is a linear map from strings to 64 bits, evaluated a byte at a time.
// The upper half of the result goes into the row's tag.
type labeler struct {
	// As tables, for one row at a time.
	offsets []uint32 // the 32-bit pieces of a row that matter, in bytes from its start
	tables  []uint64 // 256 entries for each byte of those pieces

	// As bit matrices, for processors that multiply eight rows by one at once.
	chunks   []chunk
	matrices []byteMatrix

	// As lookups of nibbles, for processors that do 32 at once.
	planes  planeMap
	scratch *[]plane // shared by the labelers of a backend
}

// A chunk is 16 bytes of a row, of which some have a matrix.
type chunk struct{ offset, matrices uint32 }

// A byteMatrix is the share of one byte of a row in the result.
type byteMatrix struct {
	pick [64]uint8 // where that byte is among the chunks of eight rows, eight times over
	bits [8]uint64 // for each byte of the result, with the row for its bit k in byte 7-k
}

// reset makes the map from one column for each bit of a string.
func (m *labeler) reset(columns []uint64) {
	m.offsets, m.tables = m.offsets[:0], m.tables[:0]
	m.chunks, m.matrices = m.chunks[:0], m.matrices[:0]
	m.planes.ready = false
	for piece := range len(columns) / 32 {
		if [32]uint64(columns[32*piece:]) == [32]uint64{} {
			continue
		}
		offset := uint32(8*keyWord + 4*piece)
		m.offsets = append(m.offsets, offset)
		for b := range 4 {
			eight := [8]uint64(columns[32*piece+8*b:])
			m.addTable(eight)
			if eight != [8]uint64{} {
				m.addMatrix(offset+uint32(b), eight)
			}
		}
	}
}

func (m *labeler) addTable(columns [8]uint64) {
	m.tables = append(m.tables, make([]uint64, 256)...)
	table := (*[256]uint64)(m.tables[len(m.tables)-256:])
	for bit, column := range columns {
		for v := range uint8(1) << bit {
			table[1<<bit|v] = table[v] ^ column
		}
	}
}

func (m *labeler) addMatrix(offset uint32, columns [8]uint64) {
	if len(m.chunks) == 0 || m.chunks[len(m.chunks)-1].offset != offset&^15 {
		m.chunks = append(m.chunks, chunk{offset: offset &^ 15})
	}
	m.chunks[len(m.chunks)-1].matrices++
	var matrix byteMatrix
	for i := range matrix.pick {
		matrix.pick[i] = uint8(i%8*16) + uint8(offset%16)
	}
	for in, column := range columns {
		for ; column != 0; column &= column - 1 {
			out := bits.TrailingZeros64(column)
			matrix.bits[out/8] |= 1 << (8*(7-out%8) + in)
		}
	}
	m.matrices = append(m.matrices, matrix)
}
