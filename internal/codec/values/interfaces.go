package values

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// unbox returns the dynamic type of an interface and the address of a copy of its
// value, or nothing if it is nil.
func unbox(t reflect.Type, p unsafe.Pointer) (reflect.Type, unsafe.Pointer) {
	var v reflect.Value
	if t.NumMethod() == 0 {
		v = reflect.ValueOf(*(*any)(p))
	} else {
		v = valueAt(t, p).Elem()
	}
	if !v.IsValid() {
		return nil, nil
	}
	boxed := reflect.New(v.Type())
	boxed.Elem().Set(v)
	return v.Type(), boxed.UnsafePointer()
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
			*(*any)(p) = v.Elem().Interface()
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
