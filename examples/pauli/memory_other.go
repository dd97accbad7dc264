//go:build !linux

package main

// memoryRoom returns 0: other systems swap long before they refuse memory.
func memoryRoom(int) int64 { return 0 }
