// Package kv moves attention caches from prefill ranks to decode ranks, by the
// plans of package kvplan.
//
// Every rank opens an [Engine] on the buffers that hold its cache, in host
// memory or on a device. A request then has two halves with the same id, which
// may start in either order. Each prefill rank calls [Engine.Offer], pushes the
// layers as it queues their computation, and finishes; [Engine.Send] does all
// that at once. Each decode rank calls [Engine.Receive]. None of these calls
// blocks, and any number of requests may be open.
//
// The engine packs each step into fixed staging memory, moves it, and scatters
// it. It promises:
//
//   - Both ends derive each step and compare its hash before a byte is written,
//     and nothing outside the plan is ever written.
//   - A request succeeds on all its surviving decode ranks or on none, and only
//     if every block of every field arrived within every rank's lease.
//   - Once [Transfer.Cancel] has returned, the request's blocks are not touched.
//   - The loss of a rank fails only the requests that need it.
//
// A request that fails may have written some of its decode blocks.
package kv
