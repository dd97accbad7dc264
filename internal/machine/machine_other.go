//go:build !linux

package machine

import (
	"context"
	"os"
)

func identity() (kernel, network, processes string) {
	kernel, _ = os.Hostname()
	return kernel, "", ""
}

// AwaitExit needs Linux, and here returns false.
func AwaitExit(context.Context, int) bool { return false }

func affinity() []int { return allCPUs() }
