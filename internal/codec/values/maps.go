package values

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

var errKeys = errors.New("two keys of a map are equal without the fields that are skipped")

func (c *coder) useMap() {
	keys, elements := later(c.t.Key()), later(c.t.Elem())
	if use := commonMaps[[2]reflect.Type{c.t.Key(), c.t.Elem()}]; use != nil {
		use(c, keys, elements)
		return
	}
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		return e.encodeMap(valueAt(c.t, p), keys(), elements())
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		return d.decodeMap(valueAt(c.t, p), keys(), elements())
	}
}

func (e *encoder) encodeMap(m reflect.Value, keys, elements *coder) error {
	entered, err := e.open(m.Len(), m.IsNil())
	if !entered {
		return err
	}
	defer e.leave()
	key, element := reflect.New(keys.t), reflect.New(elements.t)
	for entry := m.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		if !keys.flat && holdsAddress(key.Elem()) {
			return fmt.Errorf("the keys of a %v are addresses, which mean nothing to another rank", m.Type())
		}
		element.Elem().SetIterValue(entry)
		if err := e.encodeEntry(keys, elements, key.UnsafePointer(), element.UnsafePointer()); err != nil {
			return err
		}
	}
	return nil
}

// holdsAddress reports whether a map's key is compared by a pointer that would be sent.
// No lookup on the receiver could find such a key.
func holdsAddress(key reflect.Value) bool {
	switch key.Kind() {
	case reflect.Pointer:
		return !key.IsNil()
	case reflect.Interface:
		return holdsAddress(key.Elem())
	case reflect.Array:
		for i := range key.Len() {
			if holdsAddress(key.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		for _, i := range coderFor(key.Type()).sentFields {
			if holdsAddress(key.Field(i)) {
				return true
			}
		}
	}
	return false
}

func (d *decoder) decodeMap(m reflect.Value, keys, elements *coder) error {
	n, err := d.length(keys.minBytes + elements.minBytes)
	switch {
	case err != nil || n < 0:
		return err
	case keys.minBytes == 0 && n > 1:
		return errMalformed
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	m.Set(reflect.MakeMapWithSize(m.Type(), n))
	if n == 0 {
		return nil
	}
	key, element := reflect.New(keys.t), reflect.New(elements.t)
	composite := keys.t.Kind() != reflect.String && !keys.flat // and so may hold an interface
	for range n {
		if err := d.decodeEntry(keys, elements, key.UnsafePointer(), element.UnsafePointer()); err != nil {
			return err
		}
		if composite && !key.Elem().Comparable() {
			return errMalformed
		}
		m.SetMapIndex(key.Elem(), element.Elem())
		key.Elem().SetZero()
		element.Elem().SetZero()
	}
	if m.Len() != n {
		return errKeys
	}
	return nil
}

// commonMaps are those that are worth handling without reflection, by key and element.
var commonMaps = map[[2]reflect.Type]func(c *coder, keys, elements func() *coder){}

func init() {
	addCommonMap[string, any]()
	addCommonMap[string, string]()
	addCommonMap[string, bool]()
	addCommonMap[string, int]()
	addCommonMap[string, float64]()
}

func addCommonMap[K comparable, V any]() {
	commonMaps[[2]reflect.Type{reflect.TypeFor[K](), reflect.TypeFor[V]()}] = func(c *coder, keys, elements func() *coder) {
		c.encode = func(e *encoder, p unsafe.Pointer) error {
			return encodeCommonMap(e, *(*map[K]V)(p), keys(), elements())
		}
		c.decode = func(d *decoder, p unsafe.Pointer) error {
			return decodeCommonMap(d, (*map[K]V)(p), keys(), elements())
		}
	}
}

type entry[K, V any] struct {
	key     K
	element V
}

func encodeCommonMap[K comparable, V any](e *encoder, m map[K]V, keys, elements *coder) error {
	entered, err := e.open(len(m), m == nil)
	if !entered {
		return err
	}
	defer e.leave()
	var next entry[K, V]
	for next.key, next.element = range m {
		if err := e.encodeEntry(keys, elements, unsafe.Pointer(&next.key), unsafe.Pointer(&next.element)); err != nil {
			return err
		}
	}
	return nil
}

func decodeCommonMap[K comparable, V any](d *decoder, m *map[K]V, keys, elements *coder) error {
	n, err := d.length(keys.minBytes + elements.minBytes)
	if err != nil || n < 0 {
		return err
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	*m = make(map[K]V, n)
	var next entry[K, V]
	for range n {
		if err := d.decodeEntry(keys, elements, unsafe.Pointer(&next.key), unsafe.Pointer(&next.element)); err != nil {
			return err
		}
		(*m)[next.key] = next.element
		next = entry[K, V]{}
	}
	return nil
}

func (e *encoder) encodeEntry(keys, elements *coder, key, element unsafe.Pointer) error {
	if err := keys.encode(e, key); err != nil {
		return err
	}
	return elements.encode(e, element)
}

func (d *decoder) decodeEntry(keys, elements *coder, key, element unsafe.Pointer) error {
	if err := keys.decode(d, key); err != nil {
		return err
	}
	return elements.decode(d, element)
}
