package layout

import (
	"encoding/binary"
	"errors"
)

// AppendRuns appends the encoding of the runs that hold n units of the packed form from at on.
// Each strip is four varints: its distance from the one before, its length, count and stride.
func (l *Layout) AppendRuns(encoded []byte, at, n int) []byte {
	previous := 0
	l.Strips(at, n, func(s Strip) bool {
		for _, number := range [...]int{s.Offset - previous, s.Length, s.Count, s.Stride} {
			encoded = binary.AppendVarint(encoded, int64(number))
		}
		previous = s.Offset
		return true
	})
	return encoded
}

var errEncoding = errors.New("layout: malformed runs")

// shortStrip is the most runs that cost less in a list than as a repetition.
const shortStrip = 8

// DecodeRuns returns the layout that AppendRuns encoded. It must have a size, and lie between
// zero and a limit.
func DecodeRuns(encoded []byte, size, limit int) (*Layout, error) {
	var parts []*Layout
	var offsets, lengths []int
	for s := (Strip{}); len(encoded) > 0; size -= s.Length * s.Count {
		if s, encoded = decodeStrip(encoded, s.Offset); !s.within(size, limit) {
			return nil, errEncoding
		}
		if s.Count > shortStrip {
			parts = append(parts, List(offsets, lengths), s.Layout())
			offsets, lengths = offsets[:0], lengths[:0]
			continue
		}
		for i := range s.Count {
			offsets, lengths = append(offsets, s.Offset+i*s.Stride), append(lengths, s.Length)
		}
	}
	if size != 0 {
		return nil, errEncoding
	}
	return Concat(append(parts, List(offsets, lengths))...), nil
}

// decodeStrip returns an empty strip if the encoding is cut short.
func decodeStrip(encoded []byte, previous int) (_ Strip, rest []byte) {
	var numbers [4]int
	for i := range numbers {
		number, n := binary.Varint(encoded)
		if n <= 0 {
			return Strip{}, nil
		}
		numbers[i], encoded = int(number), encoded[n:]
	}
	return Strip{previous + numbers[0], numbers[1], numbers[2], numbers[3]}, encoded
}

// within reports whether a strip has from one unit up to some size, all between zero and a limit.
func (s Strip) within(size, limit int) bool {
	if s.Length <= 0 || s.Count <= 0 || s.Length > size/s.Count || s.Offset < 0 || s.Offset > limit-s.Length {
		return false
	}
	return s.Count == 1 || s.Stride >= -s.Offset/(s.Count-1) && s.Stride <= (limit-s.Length-s.Offset)/(s.Count-1)
}
