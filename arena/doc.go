// Package arena is a pool of device memory whose pages follow the workload.
//
// [Arena.Alloc] returns a [Block], which is a handle and not an address, because
// the arena may move the bytes to make room. There is one rule:
//
//	A block moves only while nobody holds it.
//
// The only way to an address is [Block.Hold], and that address is good until
// [Block.Unhold] or [Block.Free]. Code that never calls Unhold (see
// [Arena.AllocHeld]) has an ordinary allocator with fixed addresses. Code that
// holds blocks just while it queues work lets the arena compact them.
//
// Reuse follows stream order. A block may be freed or unheld as soon as the
// last work on it is queued: the same stream can have the memory again at once,
// and any other is first made to wait.
//
// Blocks of up to 64 KiB come from 8 MiB pages. Larger ones come from adaptive
// pages, whose size is that of the largest such block so far plus 1 MiB. When it
// grows, the pages held are outdated: they serve nothing new, and go back to
// the driver once they are empty. A page is a range of addresses, backed in
// granules as blocks need them, and idle granules are given up for new ones, so
// reserved bytes stay within a few percent of the peak of live bytes.
//
// Before it reports a lack of memory the arena releases what is idle, calls the
// hooks of [Arena.OnPressure], compacts, and tries a page of just the size asked.
package arena
