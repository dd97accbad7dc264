// Package gotype tells which Go types can travel between ranks as raw memory.
package gotype

import "reflect"

// PointerFree reports whether a value of type t holds no pointer, slice, string,
// map, channel, function or interface.
func PointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return PointerFree(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !PointerFree(field.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}
