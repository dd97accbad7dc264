package call

import (
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/schedule"
)

// MaxDims is the most dimensions that a grid has.
const MaxDims = 16

// Neighbors is the ranks that one rank receives from and sends to in neighbourhood
// collectives. Either list may repeat a rank, or have engine.NoRank.
type Neighbors struct {
	Sources, Destinations []int
	// order is that in which the sources' messages are matched, where one rank sends several.
	order []int

	// These hold a call's description until it has started. Starts are never concurrent.
	in, out []schedule.Edge
	ragged  engine.Ragged
	extents []extent
}

// GraphNeighbors returns neighbours for which the k-th edge to a rank is that rank's k-th
// edge from this one.
func GraphNeighbors(sources, destinations []int) Neighbors {
	n := Neighbors{Sources: slices.Clone(sources), Destinations: slices.Clone(destinations), order: make([]int, len(sources))}
	for i := range n.order {
		n.order[i] = i
	}
	return n
}

// GridNeighbors takes the lower and the higher neighbour in each dimension.
func GridNeighbors(faces []int) Neighbors {
	n := GraphNeighbors(faces, faces)
	// What leaves through a low face comes in through a high one. That order counts
	// where one rank is behind both.
	for low := 0; low < len(faces); low += 2 {
		if faces[low] == faces[low+1] {
			n.order[low], n.order[low+1] = low+1, low
		}
	}
	return n
}

var (
	neighborAllgatherLabel = mismatch.NewLabel("NeighborAllgather")
	neighborAlltoallLabel  = mismatch.NewLabel("NeighborAlltoall")
	neighborAlltoallvLabel = mismatch.NewLabel("NeighborAlltoallv")
	neighborSlicesLabel    = mismatch.NewLabel("NeighborSlices")
)

// blocks is how a buffer is cut: by counts, or without them into blocks of one length
// that are step apart.
type blocks struct {
	counts       []int
	length, step int
}

// cut appends an edge for each rank, even for one that is absent.
func (b blocks) cut(edges []schedule.Edge, ranks []int) []schedule.Edge {
	at := 0
	for i, rank := range ranks {
		length, step := b.length, b.step
		if b.counts != nil {
			length, step = b.counts[i], b.counts[i]
		}
		edges = append(edges, schedule.Edge{Peer: rank, Off: at, Len: length})
		at += step
	}
	return edges
}

func absent(e schedule.Edge) bool { return e.Peer == engine.NoRank }

func (n *Neighbors) exchange(k *engine.Collective, name *mismatch.Label, t datatype.Type, dst Buffer, in blocks, src Buffer, out blocks) {
	listed := in.cut(n.out[:0], n.Sources)
	n.in = n.in[:0]
	for _, i := range n.order {
		if !absent(listed[i]) {
			n.in = append(n.in, listed[i])
		}
	}
	n.out = slices.DeleteFunc(out.cut(listed[:0], n.Destinations), absent)
	Sparse(k, name, t, dst, n.in, src, n.out)
}

func (n *Neighbors) Allgather(k *engine.Collective, t datatype.Type, dst, src Buffer) {
	wantLength(k, "dst", dst.Len, src.Len*len(n.Sources))
	n.exchange(k, neighborAllgatherLabel, t, dst, blocks{length: src.Len, step: src.Len}, src, blocks{length: src.Len})
}

func (n *Neighbors) Alltoall(k *engine.Collective, t datatype.Type, dst, src Buffer) {
	length := dst.Len / max(len(n.Sources), 1)
	if len(n.Sources) == 0 {
		length = src.Len / max(len(n.Destinations), 1)
	}
	wantLength(k, "dst", dst.Len, length*len(n.Sources))
	wantLength(k, "src", src.Len, length*len(n.Destinations))
	even := blocks{length: length, step: length}
	n.exchange(k, neighborAlltoallLabel, t, dst, even, src, even)
	k.Signature.Count = length
	if len(n.Sources)+len(n.Destinations) == 0 {
		k.Signature.Count = -1
	}
}

func (n *Neighbors) Alltoallv(k *engine.Collective, t datatype.Type, dst Buffer, dstCounts []int, src Buffer, srcCounts []int) {
	in, out := countedBlocks(k, "dst", dst.Len, dstCounts, n.Sources), countedBlocks(k, "src", src.Len, srcCounts, n.Destinations)
	n.exchange(k, neighborAlltoallvLabel, t, dst, in, src, out)
	k.Signature.Count = -1
}

func countedBlocks(k *engine.Collective, buffer string, length int, counts, neighbors []int) blocks {
	if len(counts) != len(neighbors) {
		Refuse(k, "%s has %d counts or parts for %d neighbours", buffer, len(counts), len(neighbors))
		return blocks{}
	}
	total := 0
	for i, n := range counts {
		if n < 0 || n > length {
			Refuse(k, "%s has %d elements, and its count for neighbour %d is %d", buffer, length, i, n)
		}
		total += n
	}
	wantLength(k, buffer, length, total)
	return blocks{counts: counts}
}

// Slices sends src[i] to each destination, and sets dst[i] to what each source sent.
func (n *Neighbors) Slices(k *engine.Collective, t datatype.Type, dst, src []engine.Part) {
	byIndex := blocks{step: 1}
	n.exchange(k, neighborSlicesLabel, t, Buffer{}, byIndex, Buffer{}, byIndex)
	k.Signature.Count = -1
	if len(dst) != len(n.Sources) || len(src) != len(n.Destinations) {
		Refuse(k, "dst and src have %d and %d slices, for %d sources and %d destinations", len(dst), len(src), len(n.Sources), len(n.Destinations))
	}
	if k.Err != nil {
		return
	}
	n.ragged = engine.Ragged{Dst: dst, Src: append(n.ragged.Src[:0], src...)} // dst may be src
	k.Ragged = &n.ragged
	n.separate(t.Size())
}

// extent is the memory of a source, or the capacity of a destination.
type extent struct {
	start, end uintptr
	dst        int // its index, or -1
}

// separate empties the destinations, and takes its memory from each that shares some with
// another slice of the call.
func (n *Neighbors) separate(size int) {
	dst, all := n.ragged.Dst, n.extents[:0]
	add := func(p engine.Part, length, index int) {
		if start := uintptr(p.Data); length > 0 {
			all = append(all, extent{start, start + uintptr(length*size), index})
		}
	}
	for i := range dst {
		dst[i].Len = 0
		add(dst[i], dst[i].Cap, i)
	}
	for _, p := range n.ragged.Src {
		add(p, p.Len, -1)
	}
	slices.SortFunc(all, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	var end uintptr
	for i, e := range all {
		if e.dst >= 0 && (e.start < end || i+1 < len(all) && all[i+1].start < e.end) {
			dst[e.dst] = engine.Part{}
		}
		end = max(end, e.end)
	}
	n.extents = all
}
