package core

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Handled is a pointer to a struct that embeds an [Object].
type Handled interface {
	comparable
	Base() *Object
}

// Table finds the objects of one kind by their handles, with no lock.
//
// A predefined handle is the ABI's constant. Any other has a prefix for its kind above the index of
// a slot. No ABI gives those values a meaning, and they fit in a Fortran integer.
type Table[T Handled] struct {
	kind   string
	class  *abi.Constant // of the error for a bad handle
	prefix abi.Word
	mask   abi.Word // the bits of an argument that belong to a handle
	null   abi.Word

	integers *abi.Integers

	predefine  func(name string) T
	predefined [256]predefinedEntry[T] // by hash, with linear probing

	slots atomic.Pointer[[]T]
	mu    sync.Mutex
	used  int
	free  []int
}

type predefinedEntry[T Handled] struct {
	handle abi.Word
	object T
}

const (
	slotBits    = 24
	firstPrefix = 0x70
)

// AnyTable is a [Table] of any kind.
type AnyTable interface {
	Kind() string
	// Object returns that of a handle, or nil.
	Object(handle abi.Word) *Object
	// Need is Object, but refuses a bad handle.
	Need(handle abi.Word) *Object
	// Null returns the null handle.
	Null() abi.Word
	// Narrow clears the bits of an argument that are not the handle's.
	Narrow(argument abi.Word) abi.Word
	remove(*Object)
	prepare()
}

// Tables has them all, by kind.
var Tables = map[string]AnyTable{}

// NewTable makes the table of a kind, for a package-level variable. Predefine, if not nil, is called
// once the ABI is known, and returns the object for each constant of that kind but the null one.
func NewTable[T Handled](kind string, class *abi.Constant, predefine func(name string) T) *Table[T] {
	t := &Table[T]{kind: kind, class: class, prefix: abi.Word(firstPrefix + slices.Index(table.HandleKinds, kind)), predefine: predefine}
	t.integers = abi.IntegersOf(kind)
	t.slots.Store(new([]T))
	Tables[kind] = t
	return t
}

func (t *Table[T]) prepare() {
	var none T
	t.mask = 1<<(8*abi.Current.HandleBytes(t.kind)) - 1
	for _, c := range abi.Constants {
		handle := abi.Word(c.Value)
		switch {
		case c.Type != t.kind || c.Value == abi.Missing || t.Lookup(handle) != none:
		case strings.HasSuffix(c.Name, "_NULL"):
			t.null = handle
		default:
			object := t.predefine(c.Name)
			o := object.Base()
			o.Handle, o.Name, o.table, o.predefined = handle, c.Name, t, true
			*t.predefinedEntry(handle) = predefinedEntry[T]{handle, object}
		}
	}
}

func firstEntry(handle abi.Word) uint8 { return uint8(uint64(handle) * 0x9e3779b97f4a7c15 >> 56) }

// predefinedEntry returns the entry of a handle, or the empty one where it would be.
func (t *Table[T]) predefinedEntry(handle abi.Word) *predefinedEntry[T] {
	for i := firstEntry(handle); ; i++ {
		if e := &t.predefined[i]; e.handle == handle || e.handle == 0 {
			return e
		}
	}
}

func (t *Table[T]) Kind() string                      { return t.kind }
func (t *Table[T]) Narrow(argument abi.Word) abi.Word { return argument & t.mask }

func (t *Table[T]) Null() abi.Word               { return t.null }
func (t *Table[T]) Need(handle abi.Word) *Object { return t.Get(handle).Base() }

// Lookup returns the object of a handle, or nil.
func (t *Table[T]) Lookup(handle abi.Word) (object T) {
	handle &= t.mask
	if handle>>slotBits != t.prefix {
		return t.predefinedEntry(handle).object
	}
	if slots, i := *t.slots.Load(), int(handle&(1<<slotBits-1)); i < len(slots) {
		return slots[i]
	}
	return object
}

func (t *Table[T]) Object(handle abi.Word) *Object {
	var none T
	if object := t.Lookup(handle); object != none {
		return object.Base()
	}
	return nil
}

// Get returns the object of a handle, and refuses one that has none.
func (t *Table[T]) Get(handle abi.Word) T {
	var none T
	if e := &t.predefined[firstEntry(handle&t.mask)]; e.handle == handle&t.mask && e.object != none { // which spares most a call
		return e.object
	}
	object := t.Lookup(handle)
	if object == none {
		t.refuse(handle & t.mask)
	}
	return object
}

// GetOrNil is Get, but returns nil for the null handle.
func (t *Table[T]) GetOrNil(handle abi.Word) (object T) {
	if handle&t.mask == t.null {
		return object
	}
	return t.Get(handle)
}

func (t *Table[T]) refuse(handle abi.Word) {
	if handle == t.null {
		abi.Refuse(t.class, "the MPI_%s is MPI_%s_NULL", t.kind, strings.ToUpper(t.kind))
	}
	abi.Refuse(t.class, "%#x is no MPI_%s: it was freed or never made", handle, t.kind)
}

// Named returns a predefined object, or nil if the ABI lacks it.
func (t *Table[T]) Named(c *abi.Constant) (object T) {
	if c.Value == abi.Missing {
		return object
	}
	return t.Lookup(abi.Word(c.Value))
}

// Add gives an object a handle and one reference.
func (t *Table[T]) Add(object T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.add(object)
}

// AddAgain is Add for an object that has been in the table, and reports false unless it has left it.
func (t *Table[T]) AddAgain(object T) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o := object.Base(); o.unique.Load() || t.Lookup(o.Handle) == object {
		return false
	}
	t.add(object)
	return true
}

func (t *Table[T]) add(object T) T {
	slots, i := *t.slots.Load(), t.used
	switch {
	case len(t.free) > 0:
		i, t.free = t.free[len(t.free)-1], t.free[:len(t.free)-1]
	case i == 1<<slotBits:
		abi.Refuse(abi.ErrOther, "there are %d handles of type MPI_%s, and there can be no more; free some", i, t.kind)
	default:
		t.used++
	}
	if i == len(slots) {
		grown := make([]T, max(2*i, 16))
		copy(grown, slots)
		slots = grown
		t.slots.Store(&grown)
	}
	o := object.Base()
	o.Handle, o.table, o.references = t.prefix<<slotBits|abi.Word(i), t, 1
	slots[i] = object
	return object
}

func (t *Table[T]) remove(o *Object) {
	var none T
	t.mu.Lock()
	defer t.mu.Unlock()
	i := int(o.Handle & (1<<slotBits - 1))
	(*t.slots.Load())[i] = none
	t.free = append(t.free, i)
}

// All yields the objects that are not predefined.
func (t *Table[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		var none T
		for _, object := range *t.slots.Load() {
			if object != none && !yield(object) {
				return
			}
		}
	}
}
