package engine

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/schedule"
)

// A collective is irregular if a buffer is strided, or if its messages have lengths that
// their receivers do not know.
//
// The spans of a schedule are ranges of a strided buffer's packed form, and each transfer
// packs or unpacks its own range. A large reduction combines such ranges a piece at a time, and its
// schedule keeps partial results out of a strided destination. A small one works on packed copies
// instead. So does a call whose source overlaps its destination in any way but being the same.

// StagedBytes is the largest strided buffer that a reduction packs whole.
const StagedBytes = smallBytes

// Part is a slice of elements without pointers, laid out as Go lays out a slice.
type Part struct {
	Data     unsafe.Pointer
	Len, Cap int
}

// Bytes returns the first n elements of the part's capacity, each of some size.
func (p *Part) Bytes(n, size int) []byte { return unsafe.Slice((*byte)(p.Data), n*size) }

// resize sets the part's length, and replaces its memory if that is too small.
func (p *Part) resize(n, size int) []byte {
	if n > p.Cap {
		p.Cap = n + n/4
		p.Data = unsafe.Pointer(unsafe.SliceData(make([]uint64, (p.Cap*size+7)/8))) // aligned for any element
	}
	p.Len = n
	return p.Bytes(n, size)
}

// Ragged is a slice for each transfer of a Sparse call, whose edges have an index as their
// Off. Each destination takes the length of its message. None may overlap another slice.
// Src is read only while the call starts.
type Ragged struct{ Dst, Src []Part }

// Blocks has a region for each block of a Gatherv, a Scatterv, an Alltoallv or a Sparse call, which
// counts each as one element. They are read only while the call starts.
type Blocks struct{ Dst, Src []layout.Region }

// spread is what an irregular run has besides its buffers.
type spread struct {
	piecewise bool // its steps use regions or ragged, and not the run's buffers
	regions   [3]layout.Region
	ragged    *Ragged // points at parts
	parts     Ragged
	blocks    [2][]layout.Region // of the source and the destination
	staged    [2][]byte          // packed copies of the source and the destination
	pieces    []byte             // room for a piece of each operand of a reduction
	result    layout.Region      // where a staged destination goes in the end
}

func regionOf(memory []byte, l *layout.Layout, unit, start int) layout.Region {
	if l == nil {
		return layout.Plain(memory)
	}
	region, _ := l.Over(memory, unit) // package call took both from a region
	return region.Slice(start, region.Len-start)
}

func (cs *collectives) loadIrregular(r *run, call *Collective) {
	r.irregular = true
	if call.Ragged != nil {
		r.piecewise, r.parts, r.ragged = true, *call.Ragged, &r.parts
		return
	}
	if call.Blocks != nil {
		cs.loadBlocks(r, call)
		return
	}
	src, dst := regionOf(call.Src, call.SrcLayout, call.Unit, call.SrcStart), regionOf(call.Dst, call.DstLayout, call.Unit, call.DstStart)
	// A layout of a single run has become plain memory, which a reduction takes from the buffers.
	r.buffers[schedule.Src], r.buffers[schedule.Dst] = src.Memory, dst.Memory
	noteRegion(cs.heat, src)
	noteRegion(cs.heat, dst)
	reduces := call.Kernel != nil
	if reduces && src.Layout != nil && src.Len <= StagedBytes || call.PackSrc {
		src = cs.stage(r, schedule.Src, src, true)
	}
	switch inPlace := call.Alias == schedule.InPlace; {
	case call.Strided && inPlace:
		src = dst
	case reduces && dst.Layout != nil && !call.Strided:
		r.result = dst
		dst = cs.stage(r, schedule.Dst, dst, inPlace || call.Kind == schedule.Exscan) // which leaves rank 0's alone
	}
	r.piecewise = !reduces || src.Layout != nil || call.Strided
	if reduces && r.piecewise {
		r.pieces = cs.buffers.Get(2 * max(combineBytes/r.elemSize, 1) * r.elemSize)
	}
	r.regions = [3]layout.Region{schedule.Src: src, schedule.Dst: dst, schedule.Scratch: layout.Plain(r.buffers[schedule.Scratch])}
}

func (cs *collectives) loadBlocks(r *run, call *Collective) {
	r.piecewise, r.blocks[schedule.Src], r.blocks[schedule.Dst] = true, call.Blocks.Src, call.Blocks.Dst
	for _, blocks := range &r.blocks {
		for i := range blocks {
			noteRegion(cs.heat, blocks[i])
		}
	}
	if call.PackSrc {
		r.blocks[schedule.Src] = cs.stageBlocks(r, call.Blocks.Src)
	}
}

// stageBlocks returns packed copies of the blocks of a source.
func (cs *collectives) stageBlocks(r *run, blocks []layout.Region) []layout.Region {
	total := 0
	for i := range blocks {
		total += blocks[i].Len
	}
	r.staged[schedule.Src] = cs.buffers.Get(total)
	copies, room := make([]layout.Region, len(blocks)), r.staged[schedule.Src]
	for i := range blocks {
		copies[i], room = layout.Plain(room[:blocks[i].Len]), room[blocks[i].Len:]
		layout.Copy(copies[i], blocks[i])
	}
	return copies
}

// stage replaces one of a run's buffers with contiguous memory.
func (cs *collectives) stage(r *run, which schedule.Buffer, data layout.Region, fill bool) layout.Region {
	packed := cs.buffers.Get(data.Len)
	if fill {
		data.Pack(packed, 0)
	}
	r.staged[which], r.buffers[which] = packed, packed
	return layout.Plain(packed)
}

// storeResult is the last step of a run that has succeeded.
func (r *run) storeResult() {
	if r.irregular && r.result.Layout != nil {
		r.result.Unpack(0, r.staged[schedule.Dst])
	}
}

func (cs *collectives) unloadIrregular(r *run) {
	for _, packed := range r.staged {
		cs.buffers.Put(packed)
	}
	cs.buffers.Put(r.pieces)
	r.irregular, r.spread = false, spread{}
}

func (r *run) region(s *schedule.Span) layout.Region {
	if r.ragged != nil {
		part := &r.ragged.Src[s.Off]
		return layout.Plain(part.Bytes(part.Len, r.elemSize))
	}
	if s.Buf != schedule.Scratch && len(r.blocks[s.Buf]) > 0 {
		return r.blocks[s.Buf][s.Off]
	}
	return r.regions[s.Buf].Slice(s.Off*r.elemSize, s.Len*r.elemSize)
}

// irregularStep takes any step but a wait, and reports whether it did.
func (cs *collectives) irregularStep(r *run, s *schedule.Step, mode atReceive) bool {
	switch {
	case s.Op == schedule.Send:
		p := cs.peers.get(r.comm.members[s.Peer])
		if o := cs.sender.sendRegion(r.comm, p, s.Peer, r.tag, r.hash, r.region(&s.A), false); o != nil {
			o.parent = r
			r.sends++
		}
	case s.Op == schedule.Copy:
		layout.Copy(r.region(&s.To), r.region(&s.A))
	case s.Op == schedule.Combine:
		r.combineRegions(r.region(&s.To), r.region(&s.A), r.region(&s.B))
	case mode != postReceive:
		return mode == peekAtReceive && s.Op == schedule.Recv && r.ragged == nil && cs.peekRegion(r, s)
	default:
		o := cs.ops.start(recvOp, r.comm, s.Peer, r.tag)
		o.parent, o.signature = r, r.hash
		if r.ragged != nil {
			o.hasRare, o.part = true, &r.ragged.Dst[s.To.Off]
			o.buf = o.part.Bytes(o.part.Cap, r.elemSize)
		} else {
			o.setRegion(r.region(&s.To))
		}
		if s.Op != schedule.Recv {
			o.hasRare, o.operands = true, r.region(&s.A)
			o.operand, o.messageLeft = o.operands.Memory, s.Op == schedule.RecvLeft
		}
		r.recvs++
		cs.receiver.post(o)
	}
	return true
}

// peekRegion is peekStep for a receive into a region.
func (cs *collectives) peekRegion(r *run, s *schedule.Step) bool {
	to := r.region(&s.To)
	p, data := cs.peekMessage(r, s.Peer, to.Len)
	if p == nil {
		return false
	}
	to.Unpack(0, data)
	cs.receiver.consume(p, len(data))
	return true
}
