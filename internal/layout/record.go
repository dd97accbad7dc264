package layout

import "unsafe"

// A record is an item of a few runs, its fields, that is repeated often and without overlap, as
// in an array of structs. One loop copies a field of many records, which saves a walk for each.
const (
	maxFields   = 16
	minRecords  = 8
	recordBatch = 64 // records, few enough to stay in the cache from one field to the next
)

// recordVisitor takes Count records of one packed Length, Stride apart, from Offset on.
type recordVisitor func(s Strip, fields []span)

// asFields returns the runs, or nil if they are too many for a record.
func (l *Layout) asFields() []span {
	var fields [maxFields]span
	count, at := 0, 0
	for offset, n := range l.Runs {
		if count == maxFields {
			return nil
		}
		fields[count] = span{offset, n, at}
		count, at = count+1, at+n
	}
	return append([]span(nil), fields[:count]...)
}

// copyRecords packs or unpacks a strip of records.
func copyRecords(packed, spread unsafe.Pointer, s Strip, fields []span, unit int, unpack bool) {
	for first := 0; first < s.Count; first += recordBatch {
		count := min(recordBatch, s.Count-first)
		for _, f := range fields {
			inPacked := unsafe.Add(packed, first*s.Length+(f.at-fields[0].at)*unit)
			inSpread := unsafe.Add(spread, s.Offset+first*s.Stride+f.offset*unit)
			if unpack {
				copyRuns(inSpread, s.Stride, inPacked, s.Length, f.n*unit, count)
			} else {
				copyRuns(inPacked, s.Length, inSpread, s.Stride, f.n*unit, count)
			}
		}
	}
}
