//go:build !purego

package reduce

// Go requires NEON on arm64.
func hasVectors() bool { return true }
