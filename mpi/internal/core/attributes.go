package core

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Keyval is a key of attributes. Attributes keep it alive after the program has freed it.
type Keyval struct {
	ID   int
	Kind string // of the objects that it suits
	// Copy returns the value for a duplicate of an object, if it gets one. Any function may be nil.
	Copy   func(handle abi.Word, a Attribute) (value abi.Word, keep bool, err error)
	Delete func(handle abi.Word, a Attribute) error
	// OnRelease runs when the key has been freed, and no attribute has it.
	OnRelease func()

	attributes atomic.Int64 // less one once it has been freed
}

// Release drops the reference of the key's maker, or of an attribute.
func (k *Keyval) Release() {
	if k.attributes.Add(-1) < 0 && k.OnRelease != nil {
		k.OnRelease()
	}
}

// Attribute is a value that the program has cached on an object.
type Attribute struct {
	Key *Keyval
	// Value points to it. It stays at one address, where C can read what Fortran has set.
	Value *abi.Word
	// Integer says that Fortran has set it, so that it is a number and no pointer.
	Integer bool

	order int // among all that have been set
}

var (
	attributesLock Mutex
	attributesSet  int
)

// Attribute returns the object's attribute for a key.
func (o *Object) Attribute(key *Keyval) (a Attribute, found bool) {
	attributesLock.Lock()
	defer attributesLock.Unlock()
	a, found = o.attributes[key]
	return a, found
}

// SetAttribute deletes the value that a key has, and gives it another.
func (o *Object) SetAttribute(a Attribute) error {
	a.Key.attributes.Add(1) // the delete function may free the key
	defer a.Key.Release()
	err := o.DeleteAttribute(a.Key)
	if err == nil {
		o.store(a)
	}
	return err
}

func (o *Object) store(a Attribute) {
	attributesLock.Lock()
	defer attributesLock.Unlock()
	if o.attributes == nil {
		o.attributes = map[*Keyval]Attribute{}
	}
	if _, found := o.attributes[a.Key]; !found {
		a.Key.attributes.Add(1)
	}
	attributesSet++
	a.order = attributesSet
	o.attributes[a.Key] = a
}

// DeleteAttribute removes a key's value, if it has one and the key's delete function agrees.
func (o *Object) DeleteAttribute(key *Keyval) error {
	if a, found := o.Attribute(key); found && key.Delete != nil {
		if err := key.Delete(o.Handle, a); err != nil {
			return err
		}
	}
	attributesLock.Lock()
	defer attributesLock.Unlock()
	if _, found := o.attributes[key]; found {
		delete(o.attributes, key)
		key.Release()
	}
	return nil
}

// listAttributes returns them in the order in which they were set.
func (o *Object) listAttributes() []Attribute {
	attributesLock.Lock()
	defer attributesLock.Unlock()
	if len(o.attributes) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(o.attributes), func(a, b Attribute) int { return cmp.Compare(a.order, b.order) })
}

// DeleteAttributes removes them all, the latest first. It comes before the program's handle is
// freed, which must not happen if it fails.
func (o *Object) DeleteAttributes() error {
	for list := o.listAttributes(); len(list) > 0; list = o.listAttributes() {
		for _, a := range slices.Backward(list) {
			if err := o.DeleteAttribute(a.Key); err != nil {
				return o.Own(err)
			}
		}
	}
	return nil
}

// CopyAttributes gives a new duplicate, which is in its table, what the keys' copy functions say.
func (o *Object) CopyAttributes(original *Object) error {
	for _, listed := range original.listAttributes() {
		a, found := original.Attribute(listed.Key) // an earlier copy function may have deleted it
		if !found || a.Key.Copy == nil {
			continue
		}
		if err := o.copyAttribute(original, a); err != nil {
			_ = o.DeleteAttributes() // the first error says more
			return err
		}
	}
	return nil
}

func (o *Object) copyAttribute(original *Object, a Attribute) error {
	a.Key.attributes.Add(1) // the copy function may delete the original, and free the key
	defer a.Key.Release()
	value, keep, err := a.Key.Copy(original.Handle, a)
	if keep && err == nil {
		o.store(Attribute{Key: a.Key, Value: &value, Integer: a.Integer})
	}
	return err
}

// Builtin is a predefined attribute. C gets a pointer to its value, unless that is an address itself.
type Builtin struct {
	Value     *int // at a fixed address; an int of C is its lower half
	IsAddress bool
}

// WindowAttribute returns a predefined attribute of a window, such as MPI_WIN_SIZE, or false for any
// other key. The package of windows sets it.
var WindowAttribute func(window abi.Word, key int) (Builtin, bool)
