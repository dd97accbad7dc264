package cpu

// AVX2 can look up 32 nibbles at once in a table of 16 bytes. So a long run of rows
// is turned into planes, each with one nibble of every row, and each byte of the
// result is the XOR of a lookup in every plane that it depends on. Axes are mostly
// local, and then those are few.
const (
	groupRows = 32 // in one vector
	planeRows = 4 * groupRows
)

type plane [planeRows]uint8

// A window is eight bytes of a row, which make 16 planes.
type window struct {
	offset uint32
	wide   bool // its last four bytes matter
}

// A lookup is the share of one plane in one byte of the result.
type lookup struct {
	table [16]uint8
	plane uint64 // in bytes from the first
}

// A planeMap is a labeler as lookups in planes. It is made when first needed.
type planeMap struct {
	ready   bool
	windows []window
	lookups []lookup
	counts  [8]int // of lookups, by byte of the result
}

func (p *planeMap) prepare(m *labeler, stride int) {
	type nibble struct {
		table [16]uint64
		plane int
	}
	*p = planeMap{ready: true, windows: p.windows[:0], lookups: p.lookups[:0]}
	var nibbles []nibble
	add := func(offset uint32, half int, table [16]uint64) {
		if table == [16]uint64{} {
			return
		}
		if len(p.windows) == 0 || offset >= p.windows[len(p.windows)-1].offset+8 {
			p.windows = append(p.windows, window{offset: min(offset, uint32(8*stride-8))})
		}
		w := &p.windows[len(p.windows)-1]
		w.wide = offset >= w.offset+4
		nibbles = append(nibbles, nibble{table, 16*(len(p.windows)-1) + 2*int(offset-w.offset) + half})
	}
	for i := range 4 * len(m.offsets) {
		for half := range 2 {
			var table [16]uint64
			for v := range table {
				table[v] = m.tables[256*i+v<<(4*half)]
			}
			add(m.offsets[i/4]+uint32(i%4), half, table)
		}
	}
	for b := range p.counts {
		for i := range nibbles {
			n := &nibbles[i]
			if uint8((n.table[1]|n.table[2]|n.table[4]|n.table[8])>>(8*b)) == 0 {
				continue
			}
			l := lookup{plane: uint64(n.plane * planeRows)}
			for v := range l.table {
				l.table[v] = uint8(n.table[v] >> (8 * b))
			}
			p.lookups = append(p.lookups, l)
			p.counts[b]++
		}
	}
}
