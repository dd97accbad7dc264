package core

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Keyval is a key of attributes. Attributes keep it alive after the program has freed it.
type Keyval struct {
	ID   int
	Kind string // of the objects that it suits
	// Copy returns the value for a duplicate of an object, if it gets one. Either function may be nil.
	Copy   func(handle abi.Word, a Attribute) (value abi.Word, keep bool, err error)
	Delete func(handle abi.Word, a Attribute) error
}

// Attribute is a value that the program has cached on an object.
type Attribute struct {
	Key *Keyval
	// Value points to it. It stays at one address, where C can read what Fortran has set.
	Value *abi.Word
	// Integer says that Fortran has set it, so that it is a number and no pointer.
	Integer bool
}

var attributesLock Mutex

// Attribute returns the object's attribute for a key.
func (o *Object) Attribute(key *Keyval) (a Attribute, found bool) {
	attributesLock.Lock()
	defer attributesLock.Unlock()
	if i := slices.IndexFunc(o.attributes, func(a Attribute) bool { return a.Key == key }); i >= 0 {
		return o.attributes[i], true
	}
	return a, false
}

// SetAttribute deletes the value that a key has, and gives it another.
func (o *Object) SetAttribute(a Attribute) error {
	if err := o.DeleteAttribute(a.Key); err != nil {
		return err
	}
	attributesLock.Lock()
	defer attributesLock.Unlock()
	o.attributes = append(o.attributes, a)
	return nil
}

// DeleteAttribute removes a key's value, if it has one and the key's delete function agrees.
func (o *Object) DeleteAttribute(key *Keyval) error {
	a, found := o.Attribute(key)
	if found && key.Delete != nil {
		if err := key.Delete(o.Handle, a); err != nil {
			return err
		}
	}
	attributesLock.Lock()
	defer attributesLock.Unlock()
	o.attributes = slices.DeleteFunc(o.attributes, func(a Attribute) bool { return a.Key == key })
	return nil
}

func (o *Object) listAttributes() []Attribute {
	attributesLock.Lock()
	defer attributesLock.Unlock()
	return slices.Clone(o.attributes)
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
	for _, a := range original.listAttributes() {
		if a.Key.Copy == nil {
			continue
		}
		value, keep, err := a.Key.Copy(original.Handle, a)
		if err != nil {
			_ = o.DeleteAttributes() // the first error says more
			return err
		}
		if keep {
			o.attributes = append(o.attributes, Attribute{a.Key, &value, a.Integer})
		}
	}
	return nil
}

// Builtin is a predefined attribute. C gets a pointer to its value, unless that is an address itself.
type Builtin struct {
	Value     *int // at a fixed address; an int of C is its lower half
	IsAddress bool
}

// WindowAttribute returns a predefined attribute of a window, such as MPI_WIN_SIZE, or false for any
// other key. The package of windows sets it.
var WindowAttribute func(window abi.Word, key int) (Builtin, bool)
