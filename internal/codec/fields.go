package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

var checked sync.Map // CheckFields's results, by type

// CheckFields refuses a type that holds a struct with data and no exported field,
// which the library would encode as empty. It cannot see inside interfaces.
func CheckFields(t reflect.Type) error {
	result, ok := checked.Load(t)
	if !ok {
		result = checkFields(t, map[reflect.Type]bool{})
		checked.Store(t, result)
	}
	err, _ := result.(error)
	return err
}

func checkFields(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || encodesItself(t) {
		return nil
	}
	seen[t] = true
	var parts []reflect.Type
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		parts = append(parts, t.Elem())
	case reflect.Map:
		parts = append(parts, t.Key(), t.Elem())
	case reflect.Struct:
		exported := false
		for _, f := range reflect.VisibleFields(t) {
			embedsStruct := f.Anonymous && f.Type.Kind() == reflect.Struct && !encodesItself(f.Type)
			if !f.IsExported() || embedsStruct { // whose own fields are visible too
				continue
			}
			if exported = true; f.Tag.Get("msgpack") != "-" {
				parts = append(parts, f.Type)
			}
		}
		if !exported && t.Size() > 0 {
			return fmt.Errorf("%v has no exported fields, so it would arrive empty", t)
		}
	}
	for _, part := range parts {
		if err := checkFields(part, seen); err != nil {
			return err
		}
	}
	return nil
}

func encodesItself(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.Marshaler](),
		reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
	}, reflect.PointerTo(t).Implements)
}
