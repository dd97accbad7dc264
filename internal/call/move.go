package call

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/schedule"
)

var (
	barrierLabel    = mismatch.NewLabel("Barrier")
	bcastLabel      = mismatch.NewLabel("Bcast")
	gatherLabel     = mismatch.NewLabel("Gather")
	gathervLabel    = mismatch.NewLabel("Gatherv")
	scatterLabel    = mismatch.NewLabel("Scatter")
	scattervLabel   = mismatch.NewLabel("Scatterv")
	allgatherLabel  = mismatch.NewLabel("Allgather")
	allgathervLabel = mismatch.NewLabel("Allgatherv")
	alltoallLabel   = mismatch.NewLabel("Alltoall")
	alltoallvLabel  = mismatch.NewLabel("Alltoallv")
)

// Barrier describes that collective. So do the other functions named after one; package
// collective documents their arguments.
func Barrier(k *engine.Collective) {
	k.Signature.Name, k.Signature.Root, k.Kind = barrierLabel, -1, schedule.Barrier
}

func Bcast(k *engine.Collective, at Place, t datatype.Type, buf Buffer, root int) {
	prepare(k, bcastLabel, schedule.Bcast, t, buf, Buffer{}, buf.Len)
	setRoot(k, at, root)
}

func Gather(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, root int) {
	prepare(k, gatherLabel, schedule.Gather, t, dst, src, src.Len)
	if isRoot := setRoot(k, at, root); isRoot {
		wantBlocks(k, at, "dst", dst.Len, src.Len)
		noteOverlap(k, at.Rank*src.Len)
	}
}

func Gatherv(k *engine.Collective, at Place, t datatype.Type, dst Buffer, counts []int, src Buffer, root int) {
	prepare(k, gathervLabel, schedule.Gatherv, t, dst, src, src.Len)
	k.Signature.Count = -1
	if isRoot := setRoot(k, at, root); isRoot {
		own, before := wantCounts(k, at, "dst", dst.Len, counts)
		wantLength(k, "src", src.Len, own)
		k.DstCounts = counts
		noteOverlap(k, before)
	}
}

func Scatter(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, root int) {
	prepare(k, scatterLabel, schedule.Scatter, t, dst, src, dst.Len)
	if isRoot := setRoot(k, at, root); isRoot {
		wantBlocks(k, at, "src", src.Len, dst.Len)
		noteOverlap(k, -at.Rank*dst.Len)
	}
}

func Scatterv(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, counts []int, root int) {
	prepare(k, scattervLabel, schedule.Scatterv, t, dst, src, dst.Len)
	k.Signature.Count = -1
	if isRoot := setRoot(k, at, root); isRoot {
		own, before := wantCounts(k, at, "src", src.Len, counts)
		wantLength(k, "dst", dst.Len, own)
		k.SrcCounts = counts
		noteOverlap(k, -before)
	}
}

func Allgather(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer) {
	prepare(k, allgatherLabel, schedule.Allgather, t, dst, src, src.Len)
	wantBlocks(k, at, "dst", dst.Len, src.Len)
	noteOverlap(k, at.Rank*src.Len)
}

func Allgatherv(k *engine.Collective, at Place, t datatype.Type, dst Buffer, counts []int, src Buffer) {
	prepare(k, allgathervLabel, schedule.Allgatherv, t, dst, src, src.Len)
	own, before := wantCounts(k, at, "dst", dst.Len, counts)
	wantLength(k, "src", src.Len, own)
	SameCounts(k, dst.Len, counts)
	k.DstCounts = counts
	noteOverlap(k, before)
}

func Alltoall(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer) {
	prepare(k, alltoallLabel, schedule.Alltoall, t, dst, src, src.Len/at.Size)
	if k.Count*at.Size != src.Len {
		Refuse(k, "src has %d elements, which %d ranks do not divide", src.Len, at.Size)
	}
	wantLength(k, "dst", dst.Len, src.Len)
	noteOverlap(k, 0)
}

func Alltoallv(k *engine.Collective, at Place, t datatype.Type, dst Buffer, dstCounts []int, src Buffer, srcCounts []int) {
	prepare(k, alltoallvLabel, schedule.Alltoallv, t, dst, src, 0)
	in, _ := wantCounts(k, at, "dst", dst.Len, dstCounts)
	out, _ := wantCounts(k, at, "src", src.Len, srcCounts)
	if in != out {
		Refuse(k, "rank %d sends itself %d elements by srcCounts, and expects %d by dstCounts", at.Rank, out, in)
	}
	k.Signature.Count, k.DstCounts, k.SrcCounts = -1, dstCounts, srcCounts
	noteOverlap(k, 0)
}

// Sparse describes given transfers between given ranks. Those with one peer match in order.
func Sparse(k *engine.Collective, name *mismatch.Label, t datatype.Type, dst Buffer, in []schedule.Edge, src Buffer, out []schedule.Edge) {
	prepare(k, name, schedule.Sparse, t, dst, src, src.Len)
	k.In, k.Out = in, out
	noteOverlap(k, 0)
}
