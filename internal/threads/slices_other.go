//go:build !linux

package threads

func setSlices(uint64) {}
