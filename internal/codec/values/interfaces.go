package values

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// eface is the layout of an `any`.
type eface struct{ typ, data unsafe.Pointer }

// heldByAddress reports whether an interface is sure to hold the address of a value of
// this type. It holds the value itself if that consists of one pointer.
func heldByAddress(t reflect.Type) bool {
	return isScalar(t) || t.Size() > unsafe.Sizeof(uintptr(0))
}

// unbox returns the dynamic type of an interface and an address at which its value
// can be read, or nothing if it is nil.
func unbox(t reflect.Type, p unsafe.Pointer) (reflect.Type, unsafe.Pointer) {
	var held any
	if t.NumMethod() == 0 {
		held = *(*any)(p)
	} else {
		held = valueAt(t, p).Interface()
	}
	dynamic := reflect.TypeOf(held)
	switch {
	case dynamic == nil:
		return nil, nil
	case heldByAddress(dynamic):
		return dynamic, (*eface)(unsafe.Pointer(&held)).data
	}
	copied := reflect.New(dynamic)
	copied.Elem().Set(reflect.ValueOf(held))
	return dynamic, copied.UnsafePointer()
}

// box returns the new value at a pointer as an interface, if possible without copying it.
func (c *coder) box(pointer reflect.Value) any {
	if c.t.Kind() == reflect.Interface || !heldByAddress(c.t) {
		return pointer.Elem().Interface()
	}
	boxed := c.zero()
	(*eface)(unsafe.Pointer(&boxed)).data = pointer.UnsafePointer()
	return boxed
}

func assign(dst, v reflect.Value) error {
	if !v.Type().AssignableTo(dst.Type()) {
		return fmt.Errorf("it is a %v, which is not a %v", v.Type(), dst.Type())
	}
	dst.Set(v)
	return nil
}

func (c *coder) useInterface() {
	isAny := c.t.NumMethod() == 0 && unsafe.Sizeof(0) == 8 // the shortcuts take an int for 8 bytes
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		if isAny && e.encodeCommon(*(*any)(p)) {
			return nil
		}
		t, p := unbox(c.t, p)
		if t == nil {
			e.number(0)
			return nil
		}
		dynamic := coderFor(t)
		if err := checkResolvable(dynamic); err != nil {
			return err
		}
		e.string(dynamic.descriptor())
		if err := e.enter(); err != nil {
			return err
		}
		defer e.leave()
		return dynamic.encode(e, p)
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		descriptor, err := d.bytes()
		if err != nil || len(descriptor) == 0 {
			return err
		}
		if isAny && len(descriptor) == 1 {
			if v, err := d.decodeCommon(reflect.Kind(descriptor[0])); v != nil || err != nil {
				*(*any)(p) = v
				return err
			}
		}
		dynamic, err := resolve(descriptor)
		if err != nil {
			return err
		}
		if err := d.enter(); err != nil {
			return err
		}
		defer d.leave()
		v, err := d.new(dynamic)
		if err != nil {
			return err
		}
		if isAny {
			*(*any)(p) = dynamic.box(v)
			return nil
		}
		return assign(valueAt(c.t, p), v.Elem())
	}
}

// encodeCommon encodes the values that an `any` most often holds, without reflection.
// It reports whether v was one.
func (e *encoder) encodeCommon(v any) bool {
	switch v := v.(type) {
	case int:
		e.data = binary.NativeEndian.AppendUint64(append(e.data, 1, byte(reflect.Int)), uint64(v))
	case int64:
		e.data = binary.NativeEndian.AppendUint64(append(e.data, 1, byte(reflect.Int64)), uint64(v))
	case float64:
		e.data = binary.NativeEndian.AppendUint64(append(e.data, 1, byte(reflect.Float64)), math.Float64bits(v))
	case string:
		e.data = append(e.data, 1, byte(reflect.String))
		e.string(v)
	default:
		return false
	}
	return true
}

// decodeCommon is the inverse of encodeCommon. It returns nil for other kinds.
func (d *decoder) decodeCommon(kind reflect.Kind) (any, error) {
	switch kind {
	case reflect.String:
		data, err := d.bytes()
		return string(data), err
	case reflect.Int, reflect.Int64, reflect.Float64:
	default:
		return nil, nil
	}
	data, err := d.take(8)
	if err != nil {
		return nil, err
	}
	switch bits := binary.NativeEndian.Uint64(data); kind {
	case reflect.Int:
		return int(bits), nil
	case reflect.Int64:
		return int64(bits), nil
	default:
		return math.Float64frombits(bits), nil
	}
}
