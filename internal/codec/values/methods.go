package values

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
)

// A marshaller is a pair of methods by which a type encodes itself.
type marshaller struct {
	marshals, unmarshals reflect.Type // the interfaces
	marshal              func(pointer reflect.Value) ([]byte, error)
	unmarshal            func(pointer reflect.Value, data []byte) error
}

func pair[M, U any](marshal func(M) ([]byte, error), unmarshal func(U, []byte) error) *marshaller {
	return &marshaller{
		marshals: reflect.TypeFor[M](), unmarshals: reflect.TypeFor[U](),
		marshal:   func(p reflect.Value) ([]byte, error) { return marshal(p.Interface().(M)) },
		unmarshal: func(p reflect.Value, data []byte) error { return unmarshal(p.Interface().(U), data) },
	}
}

// These are declared here because importing encoding/gob would grow every program.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// marshallers has text last, because it is the likeliest to round: a big.Float's does.
var marshallers = []*marshaller{
	pair(func(v msgpack.CustomEncoder) ([]byte, error) { return msgpack.Marshal(v) },
		func(v msgpack.CustomDecoder, data []byte) error {
			return v.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader(data)))
		}),
	pair(msgpack.Marshaler.MarshalMsgpack, msgpack.Unmarshaler.UnmarshalMsgpack),
	pair(encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
	pair(gobEncoder.GobEncode, gobDecoder.GobDecode),
	textMarshaller,
}

var textMarshaller = pair(encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText)

// marshallerOf returns the methods to encode a type with, or nil.
func marshallerOf(t reflect.Type) *marshaller {
	if t.Name() == "" || t.Size() == 0 || isScalar(t) || (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && isScalar(t.Elem()) {
		return nil // its contents are exact, and its methods may not be
	}
	pointer := reflect.PointerTo(t)
	for _, m := range marshallers {
		if pointer.Implements(m.marshals) && pointer.Implements(m.unmarshals) && !embeds(t, m.marshals) {
			if m == textMarshaller && isPlainData(t, map[reflect.Type]bool{}) {
				return nil // text is written for people, and often rounds or leaves fields out
			}
			return m
		}
	}
	return nil
}

// isPlainData reports whether every value of a type can travel whole without its methods.
// enclosing holds the types that contain t, since a recursive type can hold a cycle.
func isPlainData(t reflect.Type, enclosing map[reflect.Type]bool) bool {
	if isScalar(t) || t == reflect.TypeFor[time.Time]() {
		return true
	}
	if enclosing[t] || t.Kind() == reflect.Map && !isScalar(t.Key()) {
		return false
	}
	enclosing[t] = true
	defer delete(enclosing, t)
	if t.Kind() != reflect.Struct {
		inner := parts(t)
		return inner != nil && isPlainData(inner[len(inner)-1], enclosing)
	}
	for f := range t.Fields() {
		if treatment := treatmentOf(f); treatment != ignored && (treatment != sent || !isPlainData(f.Type, enclosing)) {
			return false
		}
	}
	return true
}

func isScalar(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// embeds reports whether a struct may have an interface's method only from an embedded
// field. That method would leave the struct's other fields out.
func embeds(t, iface reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(iface) || reflect.PointerTo(f.Type).Implements(iface)) {
			return true
		}
	}
	return false
}

func (c *coder) useMethods(m *marshaller) {
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		if valueAt(c.t, p).IsZero() { // which methods often refuse, or bring back in another form
			e.number(0)
			return nil
		}
		// The method may write to its receiver, and a value in an interface may be read-only.
		receiver := reflect.New(c.t)
		receiver.Elem().Set(valueAt(c.t, p))
		data, err := m.marshal(receiver)
		if err != nil {
			return fmt.Errorf("marshal %v: %w", c.t, err)
		}
		e.number(len(data) + 1)
		e.data = append(e.data, data...)
		return nil
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		n, err := d.length(1)
		if err != nil || n < 0 {
			return err
		}
		data, _ := d.take(n) // length has checked it
		if err := m.unmarshal(reflect.NewAt(c.t, p), bytes.Clone(data)); err != nil {
			return fmt.Errorf("unmarshal %v: %w", c.t, err)
		}
		return nil
	}
}
