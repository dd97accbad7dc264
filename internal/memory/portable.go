//go:build !amd64 || race

package memory

import (
	"sync/atomic"
	"unsafe"
)

// Publish stores v after all earlier writes.
func Publish(p *uint32, v uint32) { atomic.StoreUint32(p, v) }

// Claim hints that n bytes at p will be written soon.
func Claim(unsafe.Pointer, int) {}

func copyLarge(dst, src []byte, _ bool) { copy(dst, src) }
