package core

import (
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// The library moves only what the host can address. Where the process has the CUDA driver, that is
// asked about each buffer.
//
// The driver may be loaded at any time, and looking for it costs as much as a small message. So nothing
// is asked while the loader has added no library after ours, and then only about pages not seen before:
// device memory does not exist before its driver.

// hostPages has, by hash, pages that were in use while there was no driver.
var (
	hostPages    [1024]atomic.Uintptr
	driverLoaded atomic.Bool
)

const pageBits = 12

func mayHaveDriver() bool { return atomic.LoadUintptr(abi.C.Newcomer) != 0 }

// WantHostMemory refuses an address in the memory of a GPU. Managed and pinned memory pass.
func WantHostMemory(address abi.Address) {
	if mayHaveDriver() && onDevice(address) {
		abi.Refuse(abi.ErrBuffer, "the address %#x is in the memory of a GPU, and rankwire's MPI library is not CUDA-aware; "+
			"copy the data to the host first, or use managed or pinned memory", address)
	}
}

func onDevice(address abi.Address) bool {
	page := uintptr(address >> pageBits)
	seen := &hostPages[page%uintptr(len(hostPages))]
	if !driverLoaded.Load() && seen.Load() == page {
		return false
	}
	device, loaded := abi.C.OnDevice(address)
	switch {
	case !loaded:
		seen.Store(page)
	case !driverLoaded.Load():
		driverLoaded.Store(true)
	}
	return device
}

// wantHostMemory asks about both ends of a datatype with holes, which may lie in two allocations.
func (b Buffer) wantHostMemory() {
	first := b.Address + abi.Address(b.Type.TrueLB())
	WantHostMemory(first)
	if !b.Type.Dense() {
		WantHostMemory(first + abi.Address(b.Type.TrueExtent()-1))
	}
}
