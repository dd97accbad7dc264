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

// Claim starts fetching the cache lines of n bytes at p for writing.
//
//go:noescape
func Claim(p unsafe.Pointer, n int)

//go:noescape
func copyCached(dst, src *byte, n int)

//go:noescape
func copyStreaming(dst, src *byte, n int)

func copyLarge(dst, src []byte, streaming bool) {
	if !cpu.X86.HasAVX2 {
		copy(dst, src)
		return
	}
	at := copy(dst[:-uintptr(unsafe.Pointer(&dst[0]))&63], src)
	for len(src)-at >= 128 {
		n := min(len(src)-at, 1<<20) &^ 127 // assembly cannot be preempted
		if streaming {
			copyStreaming(&dst[at], &src[at], n)
		} else {
			copyCached(&dst[at], &src[at], n)
		}
		at += n
	}
	copy(dst[at:], src[at:])
}
