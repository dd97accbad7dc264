package values

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"math/big"
	"reflect"
	"sync"
	"time"
)

// A descriptor identifies a type across processes. It is a reflect.Kind, followed by:
//
//	nothing                  for a predeclared type, and for any
//	the parts' descriptors   for a pointer, slice or map, and after its length for an array
//	a name and a hash        for declaredKind, which stands for all other types
//
// A receiver can build the first two sorts by itself, and looks the third up among
// the registered types.
const declaredKind = reflect.Struct

var basicTypes = func() (types [256]reflect.Type) {
	for _, t := range []reflect.Type{
		reflect.TypeFor[bool](), reflect.TypeFor[string](), reflect.TypeFor[any](), reflect.TypeFor[uintptr](),
		reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
		reflect.TypeFor[uint](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
		reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
	} {
		types[t.Kind()] = t
	}
	return types
}()

// parts returns the types that a pointer, slice, array or map is made of.
func parts(t reflect.Type) []reflect.Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return []reflect.Type{t.Elem()}
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	}
	return nil
}

func isDeclared(t reflect.Type) bool {
	return basicTypes[t.Kind()] != t && (t.Name() != "" || parts(t) == nil)
}

func describe(b []byte, t reflect.Type) []byte {
	if isDeclared(t) {
		layout := fnv.New64a()
		writeLayout(layout, t, map[reflect.Type]bool{})
		b = binary.AppendUvarint(append(b, byte(declaredKind)), uint64(len(t.String())))
		return layout.Sum(append(b, t.String()...))
	}
	b = append(b, byte(t.Kind()))
	if t.Kind() == reflect.Array {
		b = binary.AppendUvarint(b, uint64(t.Len()))
	}
	for _, part := range parts(t) {
		b = describe(b, part)
	}
	return b
}

// writeLayout writes all that decides how a type is encoded, since two programs, or
// two functions, can give one name to different types.
func writeLayout(w io.Writer, t reflect.Type, seen map[reflect.Type]bool) {
	fmt.Fprintf(w, "%v %d;", t, t.Kind())
	if seen[t] || marshallerOf(t) != nil {
		return
	}
	seen[t] = true
	if t.Kind() == reflect.Array {
		fmt.Fprint(w, t.Len())
	}
	for _, part := range parts(t) {
		writeLayout(w, part, seen)
	}
	if t.Kind() == reflect.Struct {
		fmt.Fprint(w, coderFor(t).flat, "{")
		for f := range t.Fields() {
			if treatmentOf(f) == sent {
				fmt.Fprint(w, f.Name, " ")
				writeLayout(w, f.Type, seen)
			}
		}
		fmt.Fprint(w, "}")
	}
}

// known holds the registered types, and those that have been built from them.
var known = struct {
	sync.RWMutex
	coders map[string]*coder // by descriptor
}{coders: map[string]*coder{}}

var standardTypes sync.Once

func registerStandardTypes() {
	for _, t := range []reflect.Type{
		reflect.TypeFor[struct{}](), reflect.TypeFor[error](), reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](),
		reflect.TypeFor[big.Int](), reflect.TypeFor[big.Rat](), reflect.TypeFor[big.Float](),
	} {
		Register(t)
	}
}

// Register lets a type, and pointers, slices, arrays and maps of it, travel inside
// an interface. Of two types with one name and the same fields, the first stays.
func Register(t reflect.Type) {
	if isDeclared(t) {
		remember(coderFor(t))
		return
	}
	for _, part := range parts(t) {
		Register(part)
	}
}

func remember(c *coder) {
	descriptor := c.descriptor()
	known.Lock()
	defer known.Unlock()
	if known.coders[descriptor] == nil {
		known.coders[descriptor] = c
	}
}

func lookUp(descriptor []byte) *coder {
	standardTypes.Do(registerStandardTypes)
	known.RLock()
	defer known.RUnlock()
	return known.coders[string(descriptor)]
}

// checkResolvable lets the sender report a type that receivers could not rebuild.
func checkResolvable(c *coder) error {
	if c.resolvable.Load() {
		return nil
	}
	resolved, err := resolve([]byte(c.descriptor()))
	if err == nil && resolved.t != c.t {
		err = fmt.Errorf("another type called %v is registered, and would arrive in its place", c.t)
	}
	c.resolvable.Store(err == nil)
	return err
}

// resolve returns the coder of the type that a descriptor stands for.
func resolve(descriptor []byte) (*coder, error) {
	if c := lookUp(descriptor); c != nil {
		return c, nil
	}
	d := decoder{data: append([]byte(nil), descriptor...)}
	t, err := d.readType()
	if err != nil {
		return nil, err
	} else if len(d.data) > 0 {
		return nil, errMalformed
	}
	c := coderFor(t)
	remember(c)
	return c, nil
}

// maxArrayBytes bounds an array type that is built from a descriptor.
const maxArrayBytes = 1 << 40

func (d *decoder) readType() (reflect.Type, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	whole := d.data
	first, err := d.byte()
	if err != nil || basicTypes[first] != nil {
		return basicTypes[first], err
	}
	var (
		kind   = reflect.Kind(first)
		length int
		key    reflect.Type
	)
	switch kind {
	case declaredKind:
		return d.readDeclared(whole)
	case reflect.Array:
		length, err = d.number()
	case reflect.Map:
		key, err = d.readType()
	}
	if err != nil {
		return nil, err
	}
	element, err := d.readType()
	switch {
	case err != nil:
		return nil, err
	case kind == reflect.Pointer:
		return reflect.PointerTo(element), nil
	case kind == reflect.Slice:
		return reflect.SliceOf(element), nil
	case kind == reflect.Map && key.Comparable():
		return reflect.MapOf(key, element), nil
	case kind == reflect.Array && length <= maxArrayBytes/max(1, int(element.Size())):
		return reflect.ArrayOf(length, element), nil
	}
	return nil, errMalformed
}

// readDeclared reads the rest of the descriptor that opens whole.
func (d *decoder) readDeclared(whole []byte) (reflect.Type, error) {
	name, err := d.bytes()
	if err != nil {
		return nil, err
	}
	if _, err := d.take(8); err != nil {
		return nil, err
	}
	if c := lookUp(whole[:len(whole)-len(d.data)]); c != nil {
		return c.t, nil
	}
	return nil, fmt.Errorf("a %.200s can be inside an interface only if every rank has called collective.RegisterValue for it", name)
}
