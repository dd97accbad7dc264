package call

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/schedule"
)

// MaxDims is the most dimensions that a grid has.
const MaxDims = 16

// Faces is a rank's neighbours on a grid: the lower and the higher in each dimension.
type Faces struct {
	Ranks []int // or engine.NoRank
	// in and out hold a call's edges until it has started. Starts are never concurrent.
	in, out [2 * MaxDims]schedule.Edge
}

var (
	neighborAllgatherLabel = mismatch.NewLabel("NeighborAllgather")
	neighborAlltoallLabel  = mismatch.NewLabel("NeighborAlltoall")
	neighborAlltoallvLabel = mismatch.NewLabel("NeighborAlltoallv")
)

func (f *Faces) Allgather(k *engine.Collective, t datatype.Type, dst, src Buffer) {
	wantLength(k, "dst", dst.Len, src.Len*len(f.Ranks))
	f.exchange(k, neighborAllgatherLabel, t, dst, src, nil)
}

func (f *Faces) Alltoall(k *engine.Collective, t datatype.Type, dst, src Buffer) {
	f.exchange(k, neighborAlltoallLabel, t, dst, src, nil)
	wantLength(k, "src", src.Len, dst.Len)
}

func (f *Faces) Alltoallv(k *engine.Collective, t datatype.Type, dst, src Buffer, counts []int) {
	if len(counts) != len(f.Ranks) {
		Refuse(k, "%d counts for %d faces", len(counts), len(f.Ranks))
		counts = nil
	}
	f.exchange(k, neighborAlltoallvLabel, t, dst, src, counts)
	wantLength(k, "src", src.Len, dst.Len)
	k.Signature.Count = -1
}

// exchange cuts dst into a block for each face: equal ones, if there are no counts.
func (f *Faces) exchange(k *engine.Collective, name *mismatch.Label, t datatype.Type, dst, src Buffer, counts []int) {
	ins, outs, total := f.in[:0], f.out[:0], 0
	for face, peer := range f.Ranks {
		in := schedule.Edge{Peer: peer, Off: total, Len: dst.Len / len(f.Ranks)}
		if counts != nil {
			in.Len = counts[face]
		}
		if in.Len < 0 || in.Len > dst.Len {
			Refuse(k, "dst has %d elements, and the count of face %d is %d", dst.Len, face, in.Len)
		}
		total += in.Len
		if peer == engine.NoRank {
			continue
		}
		out := in
		if name == neighborAllgatherLabel {
			out.Off = 0
		}
		ins, outs = append(ins, in), append(outs, out)
		// What leaves through a low face comes in through a high one. That order counts
		// where one rank is behind both.
		if last := len(ins) - 1; face%2 == 1 && peer == f.Ranks[face-1] {
			ins[last-1], ins[last] = ins[last], ins[last-1]
		}
	}
	wantLength(k, "dst", dst.Len, total)
	Sparse(k, name, t, dst, ins, src, outs)
}
