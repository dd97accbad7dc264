//go:build amd64 || arm64

package callsite

// walkFrames follows the frame pointers, in a few nanoseconds where runtime.Callers
// takes hundreds. It stores up to n return addresses, and a zero after fewer.
//
//go:noescape
func walkFrames(pcs *uintptr, n int)

// Goroutine identifies the calling goroutine among those that are alive.
func Goroutine() uintptr
