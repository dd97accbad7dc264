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
// A page is a long range of addresses, with chunks of memory mapped behind the
// parts that are in use. Blocks of up to 64 KiB have pages of their own. Once
// reserved bytes are a few percent above the peak of live bytes, the arena takes
// no more from the driver: it remaps idle chunks, and moves blocks to close the
// gaps between them. With [Config.WholePages] a page is one allocation instead,
// whose size follows the largest block.
//
// Before it reports a lack of memory the arena releases what is idle, compacts,
// tries a page of just the size asked, and calls the hooks of [Arena.OnPressure].
package arena
