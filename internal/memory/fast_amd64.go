//go:build !race

package memory

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Publish stores v after all earlier writes. Unlike an atomic store, it does
// not wait for another core to give up the cache line, and a later load may
// pass it. Neither the processor nor the compiler reorders stores.
func Publish(p *uint32, v uint32) { *p = v }

// Await looks up to polls times, tens of nanoseconds apart, for p to hold v.
//
//go:noescape
func Await(p *uint32, v uint32, polls int) bool

// AwaitFetching is Await that looks at least once, and starts a Fetch of n bytes at data just behind
// each look. When a look has to wait for another core, that data travels at the same time.
//
//go:noescape
func AwaitFetching(p *uint32, v uint32, polls int, data unsafe.Pointer, n int) bool

// Fetch starts fetching the cache lines of n bytes at p for reading.
//
//go:noescape
func Fetch(p unsafe.Pointer, n int)

// Claim starts fetching the cache lines of n bytes at p for writing.
//
//go:noescape
func Claim(p unsafe.Pointer, n int)

//go:noescape
func copyCached(dst, src *byte, n int)

//go:noescape
func copyStreaming(dst, src *byte, n int)

//go:noescape
func copyString(dst, src *byte, n int)

// GoodStrings says that the processor's string copy writes whole cache lines without first
// fetching them. No flag says so, but those with AVX-512 do, and Zen 3 does not.
var GoodStrings = cpu.X86.HasERMS && cpu.X86.HasAVX512F

// suitsString leaves out short copies, and those whose destination lies just after the
// source within a page, which AMD's processors take for an overlap.
func suitsString(dst, src []byte) bool {
	return GoodStrings && len(src) > 4<<10 && (Address(dst)-Address(src)-1)%4096 >= 63
}

func copyLarge(dst, src []byte, streaming bool) {
	if !cpu.X86.HasAVX2 {
		copy(dst, src)
		return
	}
	at := copy(dst[:-uintptr(unsafe.Pointer(&dst[0]))&63], src)
	strings := suitsString(dst, src)
	for len(src)-at >= 128 {
		n := min(len(src)-at, 1<<20) &^ 127 // assembly cannot be preempted
		switch {
		case streaming:
			copyStreaming(&dst[at], &src[at], n)
		case strings:
			copyString(&dst[at], &src[at], n)
		default:
			copyCached(&dst[at], &src[at], n)
		}
		at += n
	}
	copy(dst[at:], src[at:])
}
