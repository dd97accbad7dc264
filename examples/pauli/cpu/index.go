package cpu

// A rowIndex finds a shard's rows by their strings. Only damping needs it, so it is
// built on first use and kept up from then on. Each slot of the table starts a list.
// Entries are never removed: one whose row has been dropped or reused no longer matches.
type rowIndex struct {
	valid   bool
	heads   []uint32 // 1 + an entry, or 0
	entries []indexEntry
}

type indexEntry struct{ hash, row, next uint32 }

// prepare builds the index, unless it is valid.
func (x *rowIndex) prepare(s *shard) {
	if x.valid {
		return
	}
	x.heads = sized(x.heads[:0], 1<<tableBits(len(s.labels)))
	clear(x.heads)
	x.entries, x.valid = x.entries[:0], true
	for i := range uint32(len(s.labels)) {
		if s.rows[int(i)*s.stride+coeffWord] != 0 {
			x.insert(s, i)
		}
	}
}

func (x *rowIndex) head(hash uint32) *uint32 { return &x.heads[int(hash>>1)&(len(x.heads)-1)] }

func (x *rowIndex) insert(s *shard, row uint32) {
	hash := uint32(s.rows[int(row)*s.stride+tagWord])
	head := x.head(hash)
	x.entries = append(x.entries, indexEntry{hash, row, *head})
	*head = uint32(len(x.entries))
}

// add notes rows that have new strings. When half of the entries are stale it gives up.
func (x *rowIndex) add(s *shard, rows []uint32) {
	x.valid = x.valid && len(x.entries)+len(rows) <= min(2*len(s.labels), len(x.heads))
	if x.valid {
		for _, row := range rows {
			x.insert(s, row)
		}
	}
}

func (x *rowIndex) mayHave(hash uint32) bool { return *x.head(hash) != 0 }

// find returns the row whose string is that of another row times an axis, given its hash.
func (x *rowIndex) find(s *shard, hash uint32, other, change []uint64) (row uint32, found bool) {
	for k := *x.head(hash); k != 0; {
		e := &x.entries[k-1]
		if e.hash == hash && s.row(e.row)[coeffWord] != 0 && partners(s.row(e.row), other, change) {
			return e.row, true
		}
		k = e.next
	}
	return 0, false
}
