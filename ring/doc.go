// Package ring streams state that is too large for a device through a few slots
// on it.
//
// A model or simulation has B blocks, each with state that is computed once and
// read on every pass. A [Ring] keeps that state in host memory. [Ring.Store]
// puts a block's tensors there, and [Ring.Fetch] returns them on the device,
// while the next blocks are already being copied on a stream of their own.
// State that a pass changes is stored back, and goes to the host on a third stream.
// State that is too large for the host too goes to a file; see [Config.SpillDir].
//
// Three types share the work:
//
//   - A [Pool], one per rank, has the budgets for pinned host memory and for
//     blocks that stay on the device, and the copier threads.
//   - A [Schedule] is a sequence of blocks. It knows which one is running, and
//     has the streams for copies.
//   - A [Ring] is one kind of state for those blocks, such as weights or a cache.
//
// Fetched tensors may be used by work that is queued on the caller's stream
// until the schedule moves to another block. The ring makes both waits: that
// work follows the copy, and the next copy into the slot follows that work.
//
// All calls are local to the rank and safe for concurrent use, but a schedule
// has one running block, so one goroutine should drive it.
package ring
