package env

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	errInfo      = abi.Named("MPI_ERR_INFO")
	errInfoKey   = abi.Named("MPI_ERR_INFO_KEY")
	errInfoValue = abi.Named("MPI_ERR_INFO_VALUE")
	errInfoNokey = abi.Named("MPI_ERR_INFO_NOKEY")
	maxInfoKey   = abi.Named("MPI_MAX_INFO_KEY")
	maxInfoValue = abi.Named("MPI_MAX_INFO_VAL")
)

type infoHandle = core.Handle[*core.Info]

// hintsLock lets threads change and read one info object.
var hintsLock core.Mutex

func hintsOf(handle infoHandle) core.Hints {
	info := handle.Get()
	hintsLock.Lock()
	defer hintsLock.Unlock()
	if info.Predefined() {
		return environment()
	}
	return info.Hints
}

func checkKey(key string) {
	if key == "" || len(key) > maxInfoKey.Value {
		abi.Refuse(errInfoKey, "a key has 1 to %d characters, and not %d", maxInfoKey.Value, len(key))
	}
}

func lookUp(handle infoHandle, key string) (value string, found bool) {
	checkKey(key)
	return hintsOf(handle).Get(key)
}

func changeable(info *core.Info) *core.Info {
	if info.Predefined() {
		abi.Refuse(errInfo, "%s cannot be changed or freed", info.Name)
	}
	return info
}

//mpi:anytime MPI_Info_create
func infoCreate(info core.Ref[*core.Info]) { info.SetNew(new(core.Info)) }

//mpi:anytime MPI_Info_dup
func infoDup(handle core.Handle[*core.Info], duplicate core.Ref[*core.Info]) {
	duplicate.SetNew(&core.Info{Hints: hintsOf(handle)})
}

//mpi:anytime MPI_Info_free
func infoFree(info core.Ref[*core.Info]) {
	changeable(info.Get()).Release()
	info.SetNull()
}

//mpi:anytime MPI_Info_set
func infoSet(handle core.Handle[*core.Info], key, value string) {
	info := changeable(handle.Get())
	checkKey(key)
	if len(value) > maxInfoValue.Value {
		abi.Refuse(errInfoValue, "a value has at most %d characters, and not %d", maxInfoValue.Value, len(value))
	}
	hintsLock.Lock()
	defer hintsLock.Unlock()
	info.Hints = info.Hints.With(core.Hint{Key: key, Value: value})
}

//mpi:anytime MPI_Info_delete
func infoDelete(handle core.Handle[*core.Info], key string) {
	info := changeable(handle.Get())
	if _, found := lookUp(handle, key); !found {
		abi.Refuse(errInfoNokey, "the info has no key %q", key)
	}
	hintsLock.Lock()
	defer hintsLock.Unlock()
	info.Hints = info.Hints.Without(key)
}

//mpi:anytime MPI_Info_get
func infoGet(handle core.Handle[*core.Info], key string, length int, buffer abi.Address, flag abi.Out) {
	if length < 0 {
		abi.Refuse(abi.ErrArg, "the length %d is negative", length)
	}
	value, found := lookUp(handle, key)
	flag.SetFlag(found)
	if found {
		buffer.StoreText(value, length+1)
	}
}

//mpi:anytime MPI_Info_get_string
func infoGetString(handle core.Handle[*core.Info], key string, room abi.Out, buffer abi.Address, flag abi.Out) {
	value, found := lookUp(handle, key)
	flag.SetFlag(found)
	if found {
		buffer.StoreText(value, room.Get())
		room.Set(len(value) + 1)
	}
}

//mpi:anytime MPI_Info_get_valuelen
func infoGetValuelen(handle core.Handle[*core.Info], key string, length, flag abi.Out) {
	value, found := lookUp(handle, key)
	flag.SetFlag(found)
	if found {
		length.Set(len(value))
	}
}

//mpi:anytime MPI_Info_get_nkeys
func infoGetNkeys(handle core.Handle[*core.Info], count abi.Out) { count.Set(len(hintsOf(handle))) }

//mpi:anytime MPI_Info_get_nthkey
func infoGetNthkey(handle core.Handle[*core.Info], n int, key abi.Address) {
	hints := hintsOf(handle)
	if n < 0 || n >= len(hints) {
		abi.Refuse(abi.ErrArg, "the info has %d keys, and none with the number %d", len(hints), n)
	}
	key.StoreText(hints[n].Key, maxInfoKey.Value+1)
}
