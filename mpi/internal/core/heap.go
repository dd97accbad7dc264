package core

import "os"

// The core's heap is about 1 MiB, so Go would collect after every 3 MiB of garbage. Each collection
// takes a millisecond or two, for which all ranks that wait for this one pay. A block that is never
// touched, and so takes no memory, makes them four times as rare.
var ballast []byte //nolint:unused // it only has to be reachable

func collectRarely() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 12<<20)
	}
}
