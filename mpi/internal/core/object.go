package core

import (
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Object is what everything with a handle embeds.
type Object struct {
	Handle abi.Word
	Name   string
	// Errhandler is that of a communicator, a window or a file.
	Errhandler *Errhandler
	// OnRelease, if set, runs when the last reference has gone.
	OnRelease func()

	attributes map[*Keyval]Attribute
	table      AnyTable
	references int32
	predefined bool
	unique     atomic.Bool
}

// Base returns the object itself.
func (o *Object) Base() *Object { return o }

// Predefined reports whether the object is one of MPI's constants.
func (o *Object) Predefined() bool { return o.predefined }

// Kind is the handle's C type, without the prefix MPI_.
func (o *Object) Kind() string { return o.table.Kind() }

// KeepUnique bars [Table.AddAgain], for an object that has been changed, or is used after its last release.
func (o *Object) KeepUnique() { o.unique.Store(true) }

// Retain keeps the object and its handle valid until a matching Release.
func (o *Object) Retain() {
	if !o.predefined {
		o.count(1)
	}
}

// Release drops a reference. The program's own is the one that [Table.Add] counts.
func (o *Object) Release() {
	if !o.predefined {
		o.release()
	}
}

func (o *Object) count(change int32) int32 {
	if threaded {
		return atomic.AddInt32(&o.references, change)
	}
	o.references += change
	return o.references
}

func (o *Object) release() {
	if o.count(-1) != 0 {
		return
	}
	if o.OnRelease != nil {
		o.OnRelease()
	}
	o.SetErrhandler(nil)
	o.table.remove(o)
}

// threaded says that the program's threads may make calls at the same time.
var threaded bool

// ExpectBackgroundCalls says that a function of the program may from now on run beside its threads, and
// make calls there.
func ExpectBackgroundCalls() {
	if !threaded {
		threaded = true
	}
}

// Mutex guards what only the program's threads touch. It costs nothing below MPI_THREAD_MULTIPLE.
type Mutex struct{ mu sync.Mutex }

// Lock takes it.
func (m *Mutex) Lock() {
	if threaded {
		m.mu.Lock()
	}
}

// Unlock releases it.
func (m *Mutex) Unlock() {
	if threaded {
		m.mu.Unlock()
	}
}

var maxObjectName = abi.Named("MPI_MAX_OBJECT_NAME")

// SetName serves MPI_Comm_set_name and its kin.
func (o *Object) SetName(name string) {
	o.KeepUnique()
	o.Name = name
}

// GetName serves MPI_Comm_get_name and its kin.
func (o *Object) GetName(buffer abi.Address, length abi.Out) {
	length.Set(buffer.StoreText(o.Name, maxObjectName.Value))
}
