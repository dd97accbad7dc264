//go:build !purego

package reduce

import "golang.org/x/sys/cpu"

func hasVectors() bool { return cpu.X86.HasAVX2 && hasF16C() }

func hasF16C() bool
