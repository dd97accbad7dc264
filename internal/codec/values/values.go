// Package values encodes the Go values that programs send, so that each arrives
// equal or not at all.
//
// msgpack cannot promise that: it drops unexported fields, narrows numbers, forgets
// the type inside an interface, and has no complex numbers. Here a message names its
// type exactly, and the contents follow with no further description:
//
//	numbers, and arrays and structs of them without padding   their memory
//	bool                                                     a byte
//	string                                                   length, bytes
//	slice, map                                               0 if nil, else length + 1; elements
//	pointer                                                  0 if nil, else 1; what it points to
//	interface                                                descriptor of the dynamic type; the value
//	struct, array                                            each field or element
//	a type with marshalling methods                          length, bytes
//
// Lengths are varints. The format is never stored, and is the same only between
// processes with one version of rankwire.
package values

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unsafe"
)

// A message opens with these flags. The name and descriptor of its type follow,
// unless it is a nil interface. The type is that inside an interface and behind a pointer.
const (
	inInterface = 1 << iota
	behindPointer
	isNil
)

// Local holds the parts of a value that do not travel: skipped fields, and the
// monotonic reading of times. With it, the sender's own copy lacks nothing.
type Local struct {
	skipped []reflect.Value
	times   []time.Time
}

// Encode returns the message for v. If local is not nil, it fills that too.
func Encode[V any](v V, local *Local) ([]byte, error) {
	e := &struct { // one allocation for both
		encoder
		v V
	}{encoder{local: local}, v}
	if err := e.message(reflect.TypeFor[V](), unsafe.Pointer(&e.v)); err != nil {
		return nil, fmt.Errorf("encode %T: %w", v, err)
	}
	return e.data, nil
}

func (e *encoder) message(t reflect.Type, p unsafe.Pointer) error {
	var flags byte
	if t.Kind() == reflect.Interface {
		flags |= inInterface
		t, p = unbox(t, p)
		if t == nil {
			e.data = []byte{inInterface | isNil}
			return nil
		}
	}
	if isPlainPointer(t) {
		flags |= behindPointer
		t, p = t.Elem(), *(*unsafe.Pointer)(p)
	}
	if p == nil {
		flags |= isNil
	}
	c := coderFor(t)
	header := c.header()
	e.data = append(make([]byte, 0, len(header)+32), header...)
	e.data[0] = flags
	if p == nil {
		return nil
	}
	return c.encode(e, p)
}

func isPlainPointer(t reflect.Type) bool { return t.Kind() == reflect.Pointer && t.Name() == "" }

// Decode returns the value in a message, which shares no memory with data. V is the
// type that was sent, or differs from it by a pointer, or is an interface. A number
// that was sent in an interface may also become any type of number that holds it exactly.
//
// local is nil, or what Encode filled for this very message.
func Decode[V any](data []byte, local *Local) (V, error) {
	d := &struct { // one allocation for both
		decoder
		v V
	}{decoder: decoder{data: data}}
	if local != nil && len(local.skipped)+len(local.times) > 0 {
		d.local = new(*local)
	}
	var err error
	if c := coderFor(reflect.TypeFor[V]()); d.skipHeader(c) {
		err = c.decode(&d.decoder, unsafe.Pointer(&d.v))
	} else {
		err = d.message(reflect.ValueOf(&d.v).Elem())
	}
	if err == nil && len(d.data) > 0 {
		err = errMalformed
	}
	if err != nil {
		return *new(V), fmt.Errorf("decode %v: %w", reflect.TypeFor[V](), err)
	}
	return d.v, nil
}

// skipHeader passes the header of a message that holds exactly the coder's type, which
// is the usual case, and reports whether it was one.
func (d *decoder) skipHeader(c *coder) bool {
	header := c.header()
	if len(d.data) < len(header) || string(d.data[:len(header)]) != header || c.t.Kind() == reflect.Interface {
		return false
	}
	d.data = d.data[len(header):]
	return true
}

// headerOf returns what opens a message of a type, with no flags set.
func headerOf(c *coder) string {
	e := encoder{data: []byte{0}}
	e.string(c.t.String())
	e.string(c.descriptor())
	return string(e.data)
}

var errNil = errors.New("it is nil")

func (d *decoder) message(dst reflect.Value) error {
	flags, err := d.byte()
	if err != nil {
		return err
	}
	t := dst.Type()
	if flags == inInterface|isNil {
		if k := t.Kind(); k != reflect.Interface && k != reflect.Pointer && k != reflect.Slice && k != reflect.Map {
			return errNil
		}
		return nil
	}
	name, nameErr := d.bytes()
	descriptor, err := d.bytes()
	if nameErr != nil || err != nil {
		return errMalformed
	}
	if t.Kind() == reflect.Interface {
		return d.intoInterface(dst, flags, descriptor)
	}
	if isPlainPointer(t) {
		t = t.Elem()
	}
	c := coderFor(t)
	same := string(descriptor) == c.descriptor()
	switch {
	case same || flags == inInterface && isNumber(t) && len(descriptor) == 1 && isNumberKind(reflect.Kind(descriptor[0])):
	case bytes.Equal(name, []byte(t.String())):
		return fmt.Errorf("the sender's %s has other fields", name)
	default:
		return fmt.Errorf("it is a %.200s", name)
	}
	switch {
	case flags&isNil != 0 && t == dst.Type():
		return errNil
	case flags&isNil != 0:
		return nil
	case t != dst.Type():
		dst.Set(reflect.New(t))
		dst = dst.Elem()
	}
	if !same {
		return d.convertNumber(dst, basicTypes[descriptor[0]])
	}
	return c.decode(d, dst.Addr().UnsafePointer())
}

func (d *decoder) intoInterface(dst reflect.Value, flags byte, descriptor []byte) error {
	c, err := resolve(descriptor)
	if err != nil {
		return err
	}
	v := reflect.Zero(reflect.PointerTo(c.t))
	if flags&isNil == 0 {
		if v, err = d.new(c); err != nil {
			return err
		}
	}
	if flags&(behindPointer|isNil) == 0 {
		v = v.Elem()
	}
	return assign(dst, v)
}
