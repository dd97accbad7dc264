// Package codec encodes and decodes the msgpack of rankwire's own messages. The values
// that programs send have their own encoding, in package values.
//
// The msgpack library believes the lengths that a message declares and recurses
// without limit, so five bytes can exhaust memory and a few megabytes the
// stack. [Unmarshal] checks the structure of a message before the library sees
// it.
//
// The library truncates an integer that does not fit its target. Messages
// between versions of a program therefore use int64, and check its range.
package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxDepth is how deeply arrays, maps and structs may nest.
const MaxDepth = 256

var errDepth = fmt.Errorf("value is cyclic or nested more than %d deep", MaxDepth)

// Marshal encodes v. It refuses what [Unmarshal] would refuse at any limit.
func Marshal[T any](v T) ([]byte, error) {
	out := output{nextCheck: 4096}
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(&out)
	err := enc.Encode(&v)
	if err == nil {
		_, err = scan(out.data)
	}
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", v, err)
	}
	return out.data, nil
}

// Unmarshal decodes exactly one value from data, which may hold at most limit
// bytes. The result shares no memory with data, and its size is proportional to
// len(data).
func Unmarshal[T any](data []byte, limit int) (T, error) {
	var v, zero T
	if len(data) > limit {
		return zero, fmt.Errorf("decode %T: message of %d bytes exceeds the limit of %d", v, len(data), limit)
	}
	times, err := scan(data)
	if err == nil {
		err = decode(widenTimes(data, times), &v)
	}
	if err != nil {
		return zero, fmt.Errorf("decode %T: %w", zero, err)
	}
	return v, nil
}

func decode[T any](data []byte, v *T) (err error) {
	defer func() {
		// The library panics on some well-formed input, such as an array used as a map key.
		if p := recover(); p != nil {
			err = fmt.Errorf("message does not fit the type: %v", p)
		}
	}()
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data))
	return dec.Decode(v)
}

// output collects an encoding. It checks the depth whenever it has grown
// fourfold, which stops a cyclic value long before the stack overflows.
type output struct {
	data      []byte
	nextCheck int
}

func (o *output) WriteByte(b byte) error {
	o.data = append(o.data, b)
	return o.checkDepth()
}

func (o *output) Write(p []byte) (int, error) {
	o.data = append(o.data, p...)
	return len(p), o.checkDepth()
}

func (o *output) checkDepth() error {
	if len(o.data) < o.nextCheck {
		return nil
	}
	o.nextCheck = 4 * len(o.data)
	if _, err := scan(o.data); errors.Is(err, errDepth) {
		return err
	}
	return nil
}
