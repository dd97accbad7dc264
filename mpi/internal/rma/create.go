package rma

import (
	"cmp"
	"runtime"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	createFlavor   = abi.Named("MPI_WIN_FLAVOR_CREATE")
	allocateFlavor = abi.Named("MPI_WIN_FLAVOR_ALLOCATE")
	sharedFlavor   = abi.Named("MPI_WIN_FLAVOR_SHARED")
	dynamicFlavor  = abi.Named("MPI_WIN_FLAVOR_DYNAMIC")
	unifiedModel   = abi.Named("MPI_WIN_UNIFIED")

	createLabel   = mismatch.NewLabel("MPI_Win_create")
	allocateLabel = mismatch.NewLabel("MPI_Win_allocate")
)

// storage is what a window knows of its memory, beyond what the engine does.
type storage struct {
	base abi.Address
	size int
	// owned is the block that the window has taken from the pool, or zero.
	owned abi.Address
	given givenMemory
	sharing
	attachments
}

func (s *storage) releaseMemory() {
	if s.shares != nil {
		s.shares.Close()
	}
	if s.owned != 0 {
		buffers.give(s.owned)
	}
	buffers.retry()
}

// take allocates the window's own block, and zeroes it.
func (s *storage) take(size int, info *core.Info) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	block, err := buffers.take(size, alignmentOf(info))
	if err != nil {
		return nil, err
	}
	if size <= largestSlot { // a larger one has new pages
		clear(block)
	}
	s.owned = addressOf(block)
	return block, nil
}

func (s *storage) use(part []byte) { s.base, s.size = addressOf(part), len(part) }

func checkSize(size int) {
	if size < 0 {
		abi.Refuse(errSize, "the size %d is negative", size)
	}
}

// begin checks what all ways of making a window have in common, and returns its own communicator.
func begin(size, unit int, c *core.Comm, name *mismatch.Label) (*engine.Comm, error) {
	checkSize(size)
	if unit <= 0 {
		abi.Refuse(errDisp, "the displacement unit %d is not positive", unit)
	}
	if c.Inter() {
		abi.Refuse(abi.ErrComm, "a window needs an intracommunicator")
	}
	defineElements()
	return core.Duplicate(c.Engine, name)
}

// open makes the window of some memory, and gives the program its handle. If one rank fails, all do.
func (w *Win) open(own *engine.Comm, x call.Exposure, info *core.Info, handle core.Ref[*Win]) (err error) {
	x.Type = datatype.Bytes
	if w.engine, err = call.OpenWindow(core.Forever, own, x); err != nil {
		w.releaseMemory()
		return cmp.Or(x.Err, err)
	}
	w.targets, w.hints = make([]target, len(own.Members())), promises
	setInfo(w, info)
	a := &w.attributes
	a.base, a.size, a.unit, a.flavor, a.model = int(w.base), w.size, x.Unit, w.flavor.Value, unifiedModel.Value
	w.SetErrhandler(core.Errhandlers.Named(core.ErrorsAreFatal))
	handle.SetNew(w)
	return nil
}

//mpi:call MPI_Win_create
func create(from *abi.Call, base abi.Address, size, unit int, info *core.Info, c *core.Comm, handle core.Ref[*Win]) error {
	if size > 0 {
		checkMemory(base, size)
	}
	own, err := begin(size, unit, c, createLabel)
	if err != nil {
		return err
	}
	w := &Win{flavor: createFlavor, storage: storage{base: base, size: size}}
	w.given.note(from, base, size)
	return w.open(own, call.Exposure{Name: createLabel, Data: base.Bytes(size), Unit: unit}, info, handle)
}

// checkMemory refuses what cannot be some bytes of the program. It reads the first, so that a GPU's
// memory is reported at this call, and not met later by the access of another rank.
func checkMemory(base abi.Address, size int) {
	switch {
	case int(base) < firstAddress:
		abi.Refuse(errBase, "the base of %d bytes is a null pointer", size)
	case size > lastAddress-int(base):
		abi.Refuse(errSize, "%d bytes at the address %#x are more than any memory", size, base)
	}
	core.WantHostMemory(base)
	runtime.KeepAlive(base.Bytes(1)[0])
}

func checkResult(pointer abi.Address) {
	if pointer == 0 {
		abi.Refuse(abi.ErrArg, "baseptr is a null pointer")
	}
}

//mpi:call MPI_Win_allocate
func allocate(size, unit int, info *core.Info, c *core.Comm, base abi.Address, handle core.Ref[*Win]) error {
	checkResult(base)
	own, err := begin(size, unit, c, allocateLabel)
	if err != nil {
		return err
	}
	w := &Win{flavor: allocateFlavor}
	part, err := w.take(size, info)
	w.use(part)
	base.Store(w.base)
	return w.open(own, call.Exposure{Name: allocateLabel, Data: part, Unit: unit, Err: err}, info, handle)
}
