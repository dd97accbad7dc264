package call

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Spread gives its memory to a call that was described with buffers that have only lengths.
// Each region is as long as its buffer, or else unused, and is whole in a reduction. Those with
// a layout have one unit. The call's counts cut the packed forms, which is how displacements and a
// datatype for each rank are expressed. No byte may be in dst twice.
func Spread(k *engine.Collective, dst, src layout.Region) {
	if k.Kernel != nil && layout.Same(dst, src) {
		SpreadAs(k, &dst, &layout.Region{}, schedule.InPlace)
		return
	}
	SpreadAs(k, &dst, &src, schedule.Apart)
	switch {
	case !layout.Overlap(dst, src):
	case dst.Layout == nil && src.Layout == nil:
		k.Alias = schedule.Overlap
	default:
		k.PackSrc = true
	}
}

// SpreadAs is Spread for a caller that knows how the regions share memory. In place, the one that is a
// block of the other, or else the source, is unused.
func SpreadAs(k *engine.Collective, dst, src *layout.Region, alias schedule.Alias) {
	k.Dst, k.Src, k.Alias = dst.Memory, src.Memory, alias
	if dst.Layout == nil && src.Layout == nil {
		return
	}
	k.DstLayout, k.SrcLayout, k.Unit = dst.Layout, src.Layout, max(dst.Unit, src.Unit)
	k.DstStart, k.SrcStart = dst.Start(), src.Start()
	k.Strided = dst.Layout != nil && k.Kernel != nil && dst.Len > engine.StagedBytes
}
