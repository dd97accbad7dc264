package values

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// maxDepth is how many pointers, slices, maps and interfaces may lie inside each
// other. It is what stops a cyclic value.
const maxDepth = 512

var (
	errDepth     = fmt.Errorf("value is cyclic, or nested in more than %d pointers, slices, maps and interfaces", maxDepth)
	errMalformed = errors.New("the message is not an encoded value")
)

// nesting counts how deep an encoder or decoder is.
type nesting int

func (n *nesting) enter() error {
	*n++
	if *n > maxDepth {
		return errDepth
	}
	return nil
}

func (n *nesting) leave() { *n-- }

type encoder struct {
	nesting
	data  []byte
	local *Local
}

// open writes the length of a slice or a map, and enters it unless it is nil.
func (e *encoder) open(length int, isNil bool) (entered bool, err error) {
	if isNil {
		e.number(0)
		return false, nil
	}
	e.number(length + 1)
	err = e.enter()
	return err == nil, err
}

// reserve makes room for n bytes. It doubles, where append would copy a large message five times.
func (e *encoder) reserve(n int) {
	if cap(e.data)-len(e.data) < n {
		e.data = slices.Grow(e.data, max(n, len(e.data)))
	}
}

func (e *encoder) number(n int) {
	e.reserve(binary.MaxVarintLen64)
	e.data = binary.AppendUvarint(e.data, uint64(n))
}

func (e *encoder) string(s string) {
	e.number(len(s))
	e.data = append(e.data, s...)
}

type decoder struct {
	nesting
	data  []byte // what is left
	local *Local // likewise
}

func (d *decoder) take(n int) ([]byte, error) {
	if n > len(d.data) {
		return nil, errMalformed
	}
	taken := d.data[:n:n]
	d.data = d.data[n:]
	return taken, nil
}

func (d *decoder) byte() (byte, error) {
	b, err := d.take(1)
	if err != nil {
		return 0, err
	}
	return b[0], nil
}

func (d *decoder) number() (int, error) {
	n, size := binary.Uvarint(d.data)
	if size <= 0 || int(n) < 0 {
		return 0, errMalformed
	}
	d.data = d.data[size:]
	return int(n), nil
}

func (d *decoder) bytes() ([]byte, error) {
	n, err := d.number()
	if err != nil {
		return nil, err
	}
	return d.take(n)
}

// length reads that of a slice or map, or -1 for nil. It refuses one that the rest of
// the message cannot hold, so that a few bytes cannot claim much memory.
func (d *decoder) length(elementBytes int) (int, error) {
	n, err := d.number()
	if err == nil && elementBytes > 0 && n-1 > len(d.data)/elementBytes {
		err = errMalformed
	}
	return n - 1, err
}

// new decodes a value into new memory, and returns a pointer to it.
func (d *decoder) new(c *coder) (reflect.Value, error) {
	if c.minBytes > len(d.data) {
		return reflect.Value{}, errMalformed
	}
	v := reflect.New(c.t)
	return v, c.decode(d, v.UnsafePointer())
}
