// Package nativetrace adds C frames to Go's crash traces. Import it for its
// effect:
//
//	import _ "github.com/rankwire/rankwire/nativetrace"
//
// When the CUDA driver, NCCL or any other C library crashes in a call from Go,
// the trace then gives each C frame's library, offset and symbol:
//
//	ncclGroupEnd+0x5c
//		/usr/lib/libnccl.so.2+0x7a1dc:0 pc=0x7f3a1c07a1dc
//
// The offset suits addr2line. Only exported functions have symbols; the others
// show as "?". A crash on a thread that C created has no Go trace at all, and
// the launcher names its signal.
//
// The package needs cgo and Linux, and does nothing without them. A process has
// one traceback hook: import either this package or
// github.com/ianlancetaylor/cgosymbolizer, which serves the same end and adds
// line numbers where a library has debug information.
package nativetrace
