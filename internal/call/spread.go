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
	k.Dst, k.Src, k.DstLayout, k.SrcLayout, k.Unit = dst.Memory, src.Memory, dst.Layout, src.Layout, max(dst.Unit, src.Unit)
	k.DstStart, k.SrcStart = dst.Start(), src.Start()
	switch {
	case !layout.Overlap(dst, src):
	case dst.Layout == nil && src.Layout == nil:
		k.Alias = schedule.Overlap
	default:
		k.PackSrc = true
	}
}
