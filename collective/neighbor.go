package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

var (
	neighborAllgatherLabel = engine.NewLabel("NeighborAllgather")
	neighborAlltoallLabel  = engine.NewLabel("NeighborAlltoall")
	neighborAlltoallvLabel = engine.NewLabel("NeighborAlltoallv")
)

// NeighborAllgather is collective. It sends src through every face, and fills dst
// with a block of that length for each face.
func NeighborAllgather[T any](ctx context.Context, g *Grid, dst, src []T) error {
	var call engine.Call
	neighbors(&call, neighborAllgatherLabel, g, dst, src, nil)
	return g.group.Do(ctx, &call)
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](g *Grid, dst, src []T) Request {
	var call engine.Call
	neighbors(&call, neighborAllgatherLabel, g, dst, src, nil)
	return g.group.Start(&call)
}

// NeighborAlltoall is collective, and trades an equal block through each face.
func NeighborAlltoall[T any](ctx context.Context, g *Grid, dst, src []T) error {
	var call engine.Call
	neighbors(&call, neighborAlltoallLabel, g, dst, src, nil)
	return g.group.Do(ctx, &call)
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](g *Grid, dst, src []T) Request {
	var call engine.Call
	neighbors(&call, neighborAlltoallLabel, g, dst, src, nil)
	return g.group.Start(&call)
}

// NeighborAlltoallv is a [NeighborAlltoall] in which counts[f] elements pass through
// face f in each direction.
func NeighborAlltoallv[T any](ctx context.Context, g *Grid, dst, src []T, counts []int) error {
	var call engine.Call
	neighbors(&call, neighborAlltoallvLabel, g, dst, src, counts)
	return g.group.Do(ctx, &call)
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](g *Grid, dst, src []T, counts []int) Request {
	var call engine.Call
	neighbors(&call, neighborAlltoallvLabel, g, dst, src, counts)
	return g.group.Start(&call)
}

func neighbors[T any](call *engine.Call, name *engine.Label, g *Grid, dst, src []T, counts []int) {
	prepare(call, name, schedule.Sparse, dst, src, len(src))
	noteOverlap(call, 0)
	if name == neighborAlltoallvLabel {
		if call.Signature.Count = -1; len(counts) != len(g.faces) {
			refuse(call, "%d counts for %d faces", len(counts), len(g.faces))
			return
		}
	}
	total := 0
	call.In, call.Out = g.in[:0], g.out[:0]
	for face, peer := range g.faces {
		in := schedule.Edge{Peer: peer, Off: total, Len: len(dst) / len(g.faces)}
		if counts != nil {
			in.Len = counts[face]
		}
		if total += in.Len; in.Len < 0 || in.Len > len(dst) {
			refuse(call, "dst has %d elements, and the count of face %d is %d", len(dst), face, in.Len)
		}
		out := in
		if name == neighborAllgatherLabel {
			out.Off = 0
			wantLength(call, "dst", len(dst), len(src)*len(g.faces))
		}
		if peer != NoRank {
			call.In, call.Out = append(call.In, in), append(call.Out, out)
		}
		// What leaves through a low face comes in through a high one. That order
		// counts where one rank is behind both.
		if last := len(call.In) - 1; face%2 == 1 && peer != NoRank && peer == g.faces[face-1] {
			call.In[last-1], call.In[last] = call.In[last], call.In[last-1]
		}
	}
	if wantLength(call, "dst", len(dst), total); name != neighborAllgatherLabel {
		wantLength(call, "src", len(src), total)
	}
}
