package rma

import (
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// sharing is how the program reaches other ranks' parts with loads and stores.
type sharing struct {
	// These are of MPI_Win_allocate_shared.
	shares        *call.Shares
	parts         [][]byte // by rank
	noncontiguous bool

	// revealed says that the program may have the address of another rank's part.
	revealed atomic.Bool
}

// wish is what a rank asks of MPI_Win_allocate_shared.
type wish struct {
	size          int
	noncontiguous bool
}

var (
	sharedLabel = mismatch.NewLabel("MPI_Win_allocate_shared")
	wishType    = datatype.Compound(int(unsafe.Sizeof(wish{})), reduce.Invalid, "part of a shared window")
)

//mpi:call MPI_Win_allocate_shared
func allocateShared(size, unit int, info *core.Info, c *core.Comm, base abi.Address, handle core.Ref[*Win]) error {
	checkResult(base)
	checkOneHost(c.Members())
	own, err := begin(size, unit, c, sharedLabel)
	if err != nil {
		return err
	}
	w := &Win{flavor: sharedFlavor}
	w.revealed.Store(true)
	x := call.Exposure{Name: sharedLabel, Unit: unit}
	if x.Err = w.share(own, c.Place, size, info); x.Err == nil {
		x.Data, x.Views = w.parts[c.Rank], w.parts
	}
	w.use(x.Data)
	base.Store(w.base)
	return w.open(own, x, info, handle)
}

func checkOneHost(members []int) {
	for _, rank := range members {
		if first, host := core.Endpoint.Host(members[0]), core.Endpoint.Host(rank); host != first {
			abi.Refuse(errShared, "the ranks on %s and %s share no memory; use a communicator from MPI_Comm_split_type", first, host)
		}
	}
}

// share is collective, and maps every rank's part. Contiguous parts lie in one block of rank 0. Any
// others are in blocks of their own ranks, and so near their cores.
func (s *storage) share(own *engine.Comm, at call.Place, size int, info *core.Info) error {
	hint, _ := info.Pairs().Get(noncontigKey)
	wishes, err := gatherWishes(own, at, wish{size, hint == "true"})
	if err != nil {
		return err
	}
	s.noncontiguous = !slices.ContainsFunc(wishes, func(w wish) bool { return !w.noncontiguous })
	if !s.noncontiguous {
		size = 0
		if at.Rank == 0 {
			size = total(wishes)
		}
	}
	block, shortage := s.take(size, info)
	if s.shares, err = call.Share(core.Forever, core.Endpoint.Engine, own, sharedLabel, datatype.Bytes, block); err != nil || shortage != nil {
		return cmp.Or(shortage, err)
	}
	if err := s.shares.Complete(); err != nil {
		return abi.Errorf(errShared, "%w", err)
	}
	if s.noncontiguous {
		s.parts = s.shares.Views
		return nil
	}
	return s.divide(s.shares.Views[0], wishes)
}

func gatherWishes(own *engine.Comm, at call.Place, mine wish) ([]wish, error) {
	wishes := make([]wish, at.Size)
	var k engine.Collective
	call.Allgather(&k, at, wishType, call.Buffer{Data: unsafe.Pointer(&wishes[0]), Len: at.Size}, call.Buffer{Data: unsafe.Pointer(&mine), Len: 1})
	call.Rename(&k, sharedLabel, wishType)
	return wishes, own.Do(core.Forever, &k)
}

// total stops at more than any memory, so that it cannot overflow.
func total(wishes []wish) (size int) {
	for _, w := range wishes {
		size = min(size+min(w.size, lastAddress), lastAddress)
	}
	return size
}

func (s *storage) divide(block []byte, wishes []wish) error {
	if len(block) < total(wishes) {
		return abi.Errorf(errNoMem, "rank 0 could not allocate the %d bytes of all ranks", total(wishes))
	}
	for _, w := range wishes {
		s.parts, block = append(s.parts, block[:w.size]), block[w.size:]
	}
	return nil
}

// visible returns a rank's part if the program can reach it with loads and stores.
func (w *Win) visible(rank int) []byte {
	if w.flavor == sharedFlavor {
		return w.parts[rank]
	}
	return w.engine.Mapped(rank)
}

//mpi:call MPI_Win_shared_query
func sharedQuery(w *Win, rank abi.Rank, size, unit abi.Out, base abi.Address) {
	checkResult(base)
	if w.flavor == dynamicFlavor {
		abi.Refuse(errFlavor, "a dynamic window has no shared memory")
	}
	owner := w.member(rank)
	if rank == abi.ProcNull {
		owner = w.firstNonEmpty()
	}
	part := w.visible(owner)
	if len(part) > 0 && owner != w.rank() {
		w.revealed.Store(true)
	}
	size.Set(len(part))
	unit.Set(w.engine.Unit(owner))
	base.Store(addressOf(part))
}

// firstNonEmpty returns the lowest rank whose part has any bytes, or 0.
func (w *Win) firstNonEmpty() int {
	for rank := range w.targets {
		if w.engine.Bytes(rank) > 0 {
			return rank
		}
	}
	return 0
}
