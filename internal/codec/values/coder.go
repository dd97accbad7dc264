package values

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// A coder encodes and decodes one type, given the address of a value. The memory that
// it decodes into is zero.
type coder struct {
	t          reflect.Type
	encode     func(*encoder, unsafe.Pointer) error
	decode     func(*decoder, unsafe.Pointer) error
	flat       bool  // the encoding is the value's memory
	minBytes   int   // of an encoding; above zero for any type that takes memory
	sentFields []int // of a struct that travels without its methods
	descriptor func() string
	zero       func() any
	header     func() string
	resolvable atomic.Bool // its descriptor is known to lead back to it
}

var coders sync.Map // by reflect.Type

func coderFor(t reflect.Type) *coder {
	c, ok := coders.Load(t)
	if !ok {
		c, _ = coders.LoadOrStore(t, newCoder(t))
	}
	return c.(*coder)
}

// later defers coderFor, for the places where a type can refer to itself.
func later(t reflect.Type) func() *coder {
	return sync.OnceValue(func() *coder { return coderFor(t) })
}

func newCoder(t reflect.Type) *coder {
	c := &coder{t: t, minBytes: 1, descriptor: sync.OnceValue(func() string { return string(describe(nil, t)) })}
	c.zero = sync.OnceValue(func() any { return reflect.Zero(t).Interface() })
	c.header = sync.OnceValue(func() string { return headerOf(c) })
	switch kind, methods := t.Kind(), marshallerOf(t); {
	case t == reflect.TypeFor[time.Time]():
		c.encode, c.decode = encodeTime, decodeTime
	case methods != nil:
		c.useMethods(methods)
	case kind >= reflect.Int && kind <= reflect.Complex128:
		c.useMemory()
	case kind == reflect.Bool:
		c.encode, c.decode = encodeBool, decodeBool
	case kind == reflect.String:
		c.encode, c.decode = encodeString, decodeString
	case kind == reflect.Array:
		c.useArray()
	case kind == reflect.Struct:
		c.useStruct()
	case kind == reflect.Slice:
		c.useSlice()
	case kind == reflect.Map:
		c.useMap()
	case kind == reflect.Pointer:
		c.usePointer()
	case kind == reflect.Interface:
		c.useInterface()
	default:
		c.useNilOnly()
	}
	return c
}

func memory(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

func (c *coder) useMemory() {
	c.flat, c.minBytes = true, int(c.t.Size())
	c.encode = func(e *encoder, p unsafe.Pointer) error { return c.encodeRun(e, p, 1) }
	c.decode = func(d *decoder, p unsafe.Pointer) error { return c.decodeRun(d, p, 1) }
}

// encodeRun encodes n values that lie one after another.
func (c *coder) encodeRun(e *encoder, p unsafe.Pointer, n int) error {
	size := int(c.t.Size())
	if c.flat || size == 0 {
		e.data = append(e.data, memory(p, n*size)...)
		return nil
	}
	e.reserve(n * c.minBytes)
	for i := range n {
		if err := c.encode(e, unsafe.Add(p, i*size)); err != nil {
			return err
		}
	}
	return nil
}

func (c *coder) decodeRun(d *decoder, p unsafe.Pointer, n int) error {
	size := int(c.t.Size())
	if c.flat || size == 0 {
		data, err := d.take(n * size)
		copy(memory(p, n*size), data)
		return err
	}
	for i := range n {
		if err := c.decode(d, unsafe.Add(p, i*size)); err != nil {
			return err
		}
	}
	return nil
}

func encodeBool(e *encoder, p unsafe.Pointer) error {
	e.data = append(e.data, *(*byte)(p))
	return nil
}

func decodeBool(d *decoder, p unsafe.Pointer) error {
	b, err := d.byte()
	*(*bool)(p) = b != 0
	return err
}

func encodeString(e *encoder, p unsafe.Pointer) error {
	e.string(*(*string)(p))
	return nil
}

func decodeString(d *decoder, p unsafe.Pointer) error {
	data, err := d.bytes()
	*(*string)(p) = string(data)
	return err
}

// useNilOnly is for channels, functions and unsafe pointers.
func (c *coder) useNilOnly() {
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		if *(*unsafe.Pointer)(p) != nil {
			return fmt.Errorf("a %v cannot be sent", c.t)
		}
		e.number(0)
		return nil
	}
	c.decode = func(d *decoder, _ unsafe.Pointer) error {
		_, err := d.byte()
		return err
	}
}
