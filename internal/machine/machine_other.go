//go:build !linux

package machine

import "os"

func identity() (kernel, network string) {
	kernel, _ = os.Hostname()
	return kernel, ""
}

func affinity() []int { return allCPUs() }
