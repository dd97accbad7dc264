package rma

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// A program's memory lies between these addresses. To the engine, all of that is a dynamic window's part.
const (
	firstAddress = 4096
	lastAddress  = 1 << 56
)

// attachments is what the engine does not keep of a dynamic window.
type attachments struct {
	attaching core.Mutex
	empty     map[abi.Address]int // how often each address is attached with no bytes
}

var dynamicLabel = mismatch.NewLabel("MPI_Win_create_dynamic")

//mpi:call MPI_Win_create_dynamic
func createDynamic(info *core.Info, c *core.Comm, handle core.Ref[*Win]) error {
	own, err := begin(0, 1, c, dynamicLabel)
	if err != nil {
		return err
	}
	w := &Win{flavor: dynamicFlavor}
	w.empty = map[abi.Address]int{}
	everything := abi.Address(firstAddress).Bytes(lastAddress - firstAddress)
	return w.open(own, call.Exposure{Name: dynamicLabel, Data: everything, Dynamic: true, Unit: 1}, info, handle)
}

func (w *Win) checkDynamic() {
	if w.flavor != dynamicFlavor {
		abi.Refuse(errFlavor, "the window is not from MPI_Win_create_dynamic")
	}
}

//mpi:call MPI_Win_attach
func attach(from *abi.Call, w *Win, base abi.Address, size int) {
	w.checkDynamic()
	checkSize(size)
	if size == 0 {
		w.attaching.Lock()
		defer w.attaching.Unlock()
		w.empty[base]++
		return
	}
	checkMemory(base, size)
	if !w.engine.Attach(int(base)-firstAddress, size) {
		abi.Refuse(errAttach, "%d bytes at the address %#x overlap memory that is attached already", size, base)
	}
	w.given.note(from, base, size)
}

//mpi:call MPI_Win_detach
func detach(w *Win, base abi.Address) {
	w.checkDynamic()
	if !w.detachEmpty(base) && !w.engine.Detach(int(base)-firstAddress) {
		abi.Refuse(errAttach, "no attached memory starts at the address %#x", base)
	}
	w.given.forget(base)
}

func (a *attachments) detachEmpty(base abi.Address) (found bool) {
	a.attaching.Lock()
	defer a.attaching.Unlock()
	times := a.empty[base]
	if times > 1 {
		a.empty[base]--
	} else {
		delete(a.empty, base)
	}
	return times > 0
}
