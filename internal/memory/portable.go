//go:build !amd64 || race

package memory

import (
	"sync/atomic"
	"unsafe"
)

// Publish stores v after all earlier writes.
func Publish(p *uint32, v uint32) { atomic.StoreUint32(p, v) }

// Await looks for some tens of nanoseconds a poll for p to hold v.
func Await(p *uint32, v uint32, polls int) bool {
	for range 16 * polls {
		if atomic.LoadUint32(p) == v {
			return true
		}
	}
	return false
}

// AwaitFetching is Await that looks at least once, with a hint that n bytes at data will be read next.
func AwaitFetching(p *uint32, v uint32, polls int, _ unsafe.Pointer, _ int) bool {
	return atomic.LoadUint32(p) == v || Await(p, v, polls)
}

// Fetch hints that n bytes at p will be read soon.
func Fetch(unsafe.Pointer, int) {}

// Claim hints that n bytes at p will be written soon.
func Claim(unsafe.Pointer, int) {}

// GoodStrings says that the processor's string copy writes whole cache lines without first fetching them.
const GoodStrings = false

func copyLarge(dst, src []byte, _ bool) { copy(dst, src) }
