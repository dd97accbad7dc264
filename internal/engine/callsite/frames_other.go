//go:build !amd64 && !arm64

package callsite

import (
	"fmt"
	"runtime"
	"unsafe"
)

func walkFrames(first *uintptr, n int) {
	if foreign {
		captureForeign(first, n)
		return
	}
	pcs := unsafe.Slice(first, n)
	clear(pcs[runtime.Callers(4, pcs):])
}

// Goroutine identifies the calling goroutine among those that are alive.
func Goroutine() (id uintptr) {
	var head [64]byte
	_, _ = fmt.Sscanf(string(head[:runtime.Stack(head[:], false)]), "goroutine %d", &id) // the runtime's own format
	return id
}
