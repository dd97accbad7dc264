//go:build !linux

package memory

func makeHuge(uintptr) bool { return false }
