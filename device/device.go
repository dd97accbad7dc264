// Package device is the interface to an accelerator: memory, streams, events,
// copies, kernels and recorded graphs.
//
// Package cuda implements it on an NVIDIA GPU. Package host implements it on
// the CPU, and reports every pair of conflicting accesses that nothing orders,
// so code that is written against [Device] is tested without a GPU.
//
// The model is CUDA's. Work is queued on a [Stream] and runs later, in order.
// Work on different streams is unordered unless one waits for an [Event] that
// the other recorded. The CPU may touch or free memory only after it has seen,
// through Sync or Done, that the work which uses the memory has finished.
//
// A [Kernel] is PTX together with a twin written in Go. Its buffer arguments
// say whether they are read or written ([In], [Out], [InOut]); that is how the
// host device knows which accesses conflict.
package device

//go:generate go run ./cuda/ptxgen ..

// Granule is the unit in which address ranges are reserved and backed.
const Granule = 2 << 20

// Kind names an implementation of [Device].
type Kind string

// The kinds of device.
const (
	Host Kind = "host"
	CUDA Kind = "cuda"
)

// Info identifies a device.
type Info struct {
	Kind            Kind
	Name            string
	UUID            string // equal for ranks that share the device
	Ordinal         int    // position among the devices that this process sees
	Capacity        int    // bytes of device memory
	Multiprocessors int    // for sizing grids
}

// A Device is one accelerator. It is safe for concurrent use. No method is
// collective, and one that fails changes nothing.
//
// Calls that allocate, free or load may wait for running work. Keep them away
// from times when that work waits for a peer.
type Device interface {
	Info() Info
	// Available returns how many bytes of device memory are free now.
	Available() (int, error)

	// Alloc returns n bytes of device memory with arbitrary contents, aligned
	// to 256. Zero bytes give the zero Buffer.
	Alloc(n int) (Buffer, error)
	// Free releases exactly what Alloc returned. No work may be using it.
	Free(b Buffer) error

	// Reserve returns n bytes of addresses with no memory behind them. Here
	// and in the next four calls, addresses and lengths are multiples of Granule.
	Reserve(n int) (Buffer, error)
	// BackChunks puts memory behind an unbacked part of one reservation, in
	// chunks of size bytes; the last may be shorter. A chunk is one physical
	// allocation: it costs two driver calls, and is moved or released whole.
	BackChunks(b Buffer, size int) error
	// Back is BackChunks with chunks of one granule.
	Back(b Buffer) error
	// Remap moves chunks, with their contents, to unbacked addresses of any
	// reservation, where they lie end to end from to on. Each buffer of from is
	// whole chunks, and is left unbacked. No work may be using them.
	Remap(to Ptr, from ...Buffer) error
	// Unback releases whole chunks of one reservation. No work may be using them.
	Unback(b Buffer) error
	// Unreserve releases exactly what Reserve returned, with any memory that
	// still backs it.
	Unreserve(b Buffer) error

	// AllocPinned returns page-locked host memory. Copies to and from any part
	// of it are asynchronous, and kernels reach it through [Mapped].
	AllocPinned(n int) ([]byte, error)
	// FreePinned releases exactly what AllocPinned returned.
	FreePinned(p []byte) error
	// Touch declares that the CPU is about to access pinned memory. The host
	// device reports a hazard if queued work conflicts; a GPU does nothing.
	Touch(p []byte, mode Mode) error

	NewStream() (Stream, error)
	NewEvent(kind EventKind) (Event, error)
	// Load prepares a kernel, so that its first launch does not have to.
	Load(k *Kernel) error

	// Export returns a handle with which another rank on this device maps b,
	// which is any part of an allocation or of backed addresses. Equal handles
	// name the same memory, so importers may cache by handle. The memory must
	// stay allocated until they have called Unimport. Export is cheap.
	Export(b Buffer) (Handle, error)
	// Import maps exported memory. It is slow: about one driver round trip per
	// chunk. The host device imports only from its own process; where memory
	// cannot be shared, the error is ErrUnsupported.
	Import(h Handle) (Buffer, error)
	// Unimport releases exactly what Import returned.
	Unimport(b Buffer) error
	// ExportEvent returns a handle for an event of kind Shared.
	ExportEvent(e Event) (Handle, error)
	// ImportEvent opens an exported event, under the same rule as Import. Wait
	// for it only after a message has said that it was recorded, and close it
	// before its exporter does.
	ImportEvent(h Handle) (Event, error)

	// Do calls f at once, on a locked thread whose current context is the
	// device's, for calls into other libraries. It returns f's error.
	Do(f func() error) error

	// Sync waits for the work queued so far on all streams.
	Sync() error
	// Err returns the first fault or hazard, or nil.
	Err() error
	// Close waits for queued work, releases everything that was made through
	// the device, and returns Err.
	Close() error
}

// A Handle names memory or an event to another rank on the same device.
type Handle []byte
