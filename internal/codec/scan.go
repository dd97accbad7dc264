package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	timeExtension = 0xff // the type byte of a timestamp
	wideTime      = 12   // bytes in a timestamp's longest form
)

var errShort = errors.New("message ends before its declared length")

// flatBytes is the size of each value whose first byte settles it, and 0 for the rest.
var flatBytes = func() (sizes [256]uint8) {
	for code := range sizes {
		head, body, children, err := measure([]byte{byte(code)})
		if err == nil && children == 0 && !msgpcode.IsExt(byte(code)) {
			sizes[code] = uint8(head) + uint8(body)
		}
	}
	return sizes
}()

// scan checks, without recursion, that data is one value whose declared lengths
// are all met. It returns the offsets of the timestamps in a short form.
func scan(data []byte) (times []int, err error) {
	var owed [MaxDepth + 1]uint64 // values still to come at each depth
	owed[0] = 1
	at := 0
	for depth := 0; depth >= 0; {
		if owed[depth] == 0 {
			depth--
			continue
		}
		left := owed[depth]
		for ; left > 0 && at < len(data); left-- { // most values are in runs of small ones
			n := int(flatBytes[data[at]])
			if n == 0 || n > len(data)-at {
				break
			}
			at += n
		}
		owed[depth] = left
		if left == 0 {
			continue
		}
		owed[depth]--
		head, body, children, err := measure(data[at:])
		if err != nil {
			return nil, err
		}
		if body > uint64(len(data)-at-head) {
			return nil, errShort
		}
		if code := data[at]; msgpcode.IsExt(code) {
			payload := data[at+head:][:body]
			short := code == msgpcode.FixExt4 || code == msgpcode.FixExt8
			if payload[0] != timeExtension {
				return nil, fmt.Errorf("unsupported extension type %d", int8(payload[0]))
			} else if short {
				times = append(times, at)
			} else if body != 1+wideTime || binary.BigEndian.Uint32(payload[1:]) >= 1e9 {
				return nil, errors.New("malformed timestamp")
			}
		}
		at += head + int(body)
		if children > 0 {
			depth++
			if depth > MaxDepth {
				return nil, errDepth
			}
			owed[depth] = children
		}
	}
	if at < len(data) {
		return nil, fmt.Errorf("%d bytes follow the value", len(data)-at)
	}
	return times, nil
}

// measure reads the head of the value that opens data. It returns the size of
// that head, and how many opaque bytes and nested values follow it.
func measure(data []byte) (head int, body, children uint64, err error) {
	if len(data) == 0 {
		return 0, 0, 0, errShort
	}
	c := data[0]
	var width int                     // bytes in the length field
	var perByte, perChild, ext uint64 // what one unit of that length stands for
	switch {
	case msgpcode.IsFixedNum(c), c == msgpcode.Nil, c == msgpcode.False, c == msgpcode.True:
		return 1, 0, 0, nil
	case msgpcode.IsFixedMap(c):
		return 1, 0, 2 * uint64(c&msgpcode.FixedMapMask), nil
	case msgpcode.IsFixedArray(c):
		return 1, 0, uint64(c & msgpcode.FixedArrayMask), nil
	case msgpcode.IsFixedString(c):
		return 1, uint64(c & msgpcode.FixedStrMask), 0, nil
	case msgpcode.IsFixedExt(c):
		return 1, 1 + 1<<(c-msgpcode.FixExt1), 0, nil
	case c == msgpcode.Float, c == msgpcode.Double:
		return 1, 4 << (c - msgpcode.Float), 0, nil
	case c >= msgpcode.Uint8 && c <= msgpcode.Int64:
		return 1, 1 << ((c - msgpcode.Uint8) % 4), 0, nil
	case msgpcode.IsBin(c):
		width, perByte = 1<<(c-msgpcode.Bin8), 1
	case msgpcode.IsString(c):
		width, perByte = 1<<(c-msgpcode.Str8), 1
	case msgpcode.IsExt(c):
		width, perByte, ext = 1<<(c-msgpcode.Ext8), 1, 1
	case c == msgpcode.Array16, c == msgpcode.Array32:
		width, perChild = 2<<(c-msgpcode.Array16), 1
	case c == msgpcode.Map16, c == msgpcode.Map32:
		width, perChild = 2<<(c-msgpcode.Map16), 2
	default:
		return 0, 0, 0, fmt.Errorf("invalid code %#x", c)
	}
	if len(data) <= width {
		return 0, 0, 0, errShort
	}
	var n uint64
	for _, b := range data[1 : 1+width] {
		n = n<<8 | uint64(b)
	}
	return 1 + width, n*perByte + ext, n * perChild, nil
}

// widenTimes rewrites the timestamps at the given offsets in their longest form.
// Where the library expects a map, it steps inside an extension and reads a
// length there, which scan has not checked. The longest form opens with a byte
// below 0x40, which is never the head of a map.
func widenTimes(data []byte, times []int) []byte {
	if len(times) == 0 {
		return data
	}
	out := make([]byte, 0, len(data)+9*len(times))
	done := 0
	for _, at := range times {
		out = append(out, data[done:at]...)
		packed := uint64(binary.BigEndian.Uint32(data[at+2:]))
		done = at + 6
		if data[at] == msgpcode.FixExt8 {
			packed, done = binary.BigEndian.Uint64(data[at+2:]), at+10
		}
		out = append(out, msgpcode.Ext8, wideTime, timeExtension)
		out = binary.BigEndian.AppendUint32(out, uint32(packed>>34))
		out = binary.BigEndian.AppendUint64(out, packed&(1<<34-1))
	}
	return append(out, data[done:]...)
}
