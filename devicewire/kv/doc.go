// Package kv moves the attention cache (KV cache) of a request from the ranks that
// prefilled it to the ranks that will decode it, by the plans of package kvplan.
//
// Every rank opens an [Engine] on the buffers that hold its cache, in host memory
// or on a device, and gives the name of its group. Groups may be in one job, or in
// separate jobs that start and end as they like and meet at a NATS server.
//
// A request has two halves with the same id, which may start in either order. Each
// rank of the sending group calls [Engine.Send], or [Engine.Offer] to push the
// layers as it queues their computation. Each rank of the receiving group calls
// [Engine.Receive]. None of these calls blocks, any number of requests may be open,
// and one engine may both send and receive.
//
// The engine packs the bytes into staging memory of a fixed size, moves them, and
// scatters them. It promises:
//
//   - Both ends derive each step and compare its hash before a byte is written,
//     and nothing outside the plan is ever written.
//   - A request succeeds on all its surviving receivers or on none, and only if
//     every block of every field arrived within every rank's lease. [ErrInDoubt]
//     marks the one exception.
//   - Once [Transfer.Cancel] has returned, the request's blocks are not touched.
//   - The loss of a rank fails only the requests that need it.
//
// A request that fails may have written some of its receiving blocks.
package kv
