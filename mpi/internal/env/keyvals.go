package env

import (
	"sync"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	errKeyval     = abi.Named("MPI_ERR_KEYVAL")
	keyvalInvalid = abi.Named("MPI_KEYVAL_INVALID")
	dupFunction   = abi.Named("MPI_DUP_FN")
)

// keyval is a key with the program's functions.
type keyval struct {
	core.Keyval
	copier, deleter abi.Address
	state           abi.Word
	// freed says that the program may set no more values, though it can still get and delete them.
	freed bool
}

// firstKeyval is above the predefined keys of the ABIs that number them from 0.
const firstKeyval = 1024

// keyvals has them by ID. That is used again when a freed key has no attributes left.
var keyvals struct {
	sync.Mutex
	list []*keyval
	free []int
}

func (k *keyval) register() {
	keyvals.Lock()
	defer keyvals.Unlock()
	if last := len(keyvals.free) - 1; last >= 0 {
		k.ID, keyvals.free = keyvals.free[last], keyvals.free[:last]
	} else {
		k.ID, keyvals.list = firstKeyval+len(keyvals.list), append(keyvals.list, nil)
	}
	keyvals.list[k.ID-firstKeyval], k.OnRelease = k, k.unregister
}

func (k *keyval) unregister() {
	keyvals.Lock()
	defer keyvals.Unlock()
	if slot := &keyvals.list[k.ID-firstKeyval]; *slot == k {
		*slot, keyvals.free = nil, append(keyvals.free, k.ID)
	}
}

func keyvalOf(id int, kind string) *keyval {
	keyvals.Lock()
	defer keyvals.Unlock()
	if i := id - firstKeyval; i < 0 || i >= len(keyvals.list) || keyvals.list[i] == nil {
		abi.Refuse(errKeyval, "%d is no key: it was freed or never made", id)
	}
	k := keyvals.list[id-firstKeyval]
	if kind != "" && k.Kind != kind {
		abi.Refuse(errKeyval, "the key was made for an MPI_%s", k.Kind)
	}
	return k
}

//mpi:call MPI_Comm_create_keyval MPI_Type_create_keyval MPI_Win_create_keyval MPI_Keyval_create
func createKeyval(c *abi.Call, copier, deleter abi.Address, id abi.Out, state abi.Word) {
	k := &keyval{Keyval: core.Keyval{Kind: kindOf(c)}, copier: copier, deleter: deleter, state: state}
	switch {
	case c.Language == abi.Fortran:
		k.Copy, k.Delete = k.copyInFortran, k.deleteInFortran
	case copier.Is(dupFunction):
		k.Copy = func(_ abi.Word, a core.Attribute) (abi.Word, bool, error) { return *a.Value, true, nil }
	case copier != 0:
		k.Copy = k.copyInC
	}
	if k.Delete == nil && deleter != 0 {
		k.Delete = k.deleteInC
	}
	k.register()
	id.Set(k.ID)
}

//mpi:call MPI_Comm_free_keyval MPI_Type_free_keyval MPI_Win_free_keyval MPI_Keyval_free
func freeKeyval(c *abi.Call, id abi.Out) {
	if k := keyvalOf(id.Get(), kindOf(c)); !k.freed {
		k.freed = true
		k.Release()
	}
	id.Set(keyvalInvalid.Value)
}

// inC is what C sees of an attribute: the address of a value that Fortran has set.
func inC(a core.Attribute) uintptr {
	if a.Integer {
		return uintptr(abi.AddressOf(a.Value))
	}
	return uintptr(*a.Value)
}

func (k *keyval) copyInC(handle abi.Word, a core.Attribute) (value abi.Word, keep bool, err error) {
	var flag int32
	code := abi.Callback(k.copier, uintptr(handle), uintptr(k.ID), uintptr(k.state), inC(a), uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&flag)))
	if a.Integer && uintptr(value) == inC(a) {
		value = *a.Value
	}
	return value, flag != 0, abi.CallbackError(code, "copy function")
}

func (k *keyval) deleteInC(handle abi.Word, a core.Attribute) error {
	return abi.CallbackError(abi.Callback(k.deleter, uintptr(handle), uintptr(k.ID), inC(a), uintptr(k.state)), "delete function")
}

// Fortran's functions read the lower half of each word that stands for an INTEGER.
func (k *keyval) copyInFortran(handle abi.Word, a core.Attribute) (value abi.Word, keep bool, err error) {
	var flag int32
	handle = abi.Fortran.Handle(k.Kind, handle)
	code := abi.Fortran.Call(k.copier, uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(&k.ID)), uintptr(unsafe.Pointer(&k.state)),
		uintptr(unsafe.Pointer(a.Value)), uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&flag)))
	return value, flag != 0, abi.CallbackError(code, "copy function")
}

func (k *keyval) deleteInFortran(handle abi.Word, a core.Attribute) error {
	handle = abi.Fortran.Handle(k.Kind, handle)
	code := abi.Fortran.Call(k.deleter, uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(&k.ID)), uintptr(unsafe.Pointer(a.Value)), uintptr(unsafe.Pointer(&k.state)))
	return abi.CallbackError(code, "delete function")
}

// MPICH's Fortran and C++ bindings call a key's functions through proxies of theirs. Those are given
// the bare word of an attribute, which the style of a pointer leaves as it is.
//
//mpi:call MPII_Keyval_set_proxy
func setKeyvalProxy(id int, copyProxy, deleteProxy abi.Address) {
	k := keyvalOf(id, "")
	if k.copier != 0 {
		k.Copy = func(handle abi.Word, a core.Attribute) (value abi.Word, keep bool, err error) {
			var flag int32
			code := abi.Callback(copyProxy, uintptr(k.copier), uintptr(handle), uintptr(k.ID), uintptr(k.state), pointerStyle, uintptr(*a.Value),
				uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&flag)))
			return value, flag != 0, abi.CallbackError(code, "copy function")
		}
	}
	if k.deleter != 0 {
		k.Delete = func(handle abi.Word, a core.Attribute) error {
			code := abi.Callback(deleteProxy, uintptr(k.deleter), uintptr(handle), uintptr(k.ID), pointerStyle, uintptr(*a.Value), uintptr(k.state))
			return abi.CallbackError(code, "delete function")
		}
	}
}
