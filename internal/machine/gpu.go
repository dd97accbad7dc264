package machine

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// GPUs lists the NVIDIA GPUs that the process may use, in the order of their
// CUDA ordinals, as entries for CUDA_VISIBLE_DEVICES. It makes no driver call,
// which would take longer than starting a job. Entries of env, as NAME=value,
// override the environment.
func GPUs(env ...string) []string {
	root := os.DirFS("/")
	if _, err := fs.Stat(root, "dev/nvidiactl"); err != nil {
		return nil
	}
	nodes, _ := fs.Glob(root, "dev/nvidia[0-9]*") // the pattern is valid
	list, restricted := visibleList(append(os.Environ(), env...))
	return visibleGPUs(len(nodes), list, restricted)
}

// GPUVariable holds the launcher's choice of a rank's GPU, as a CUDA ordinal.
const GPUVariable = "RANKWIRE_DEVICE"

// RankGPU returns the ordinal of this process's GPU: the launcher's choice, or
// else, as under a scheduler, the local ranks take the visible GPUs in turn.
func RankGPU(localRank, visible int) int {
	if ordinal, err := strconv.Atoi(strings.TrimSpace(os.Getenv(GPUVariable))); err == nil && ordinal >= 0 {
		return ordinal
	}
	return localRank % max(1, visible)
}

func visibleList(env []string) (list string, set bool) {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, "CUDA_VISIBLE_DEVICES="); found {
			list, set = value, true
		}
	}
	return list, set
}

// visibleGPUs applies the driver's rules: entries are indices or opaque
// identifiers, and an invalid one hides itself and all that follow.
func visibleGPUs(present int, list string, restricted bool) []string {
	var gpus []string
	if !restricted {
		for i := range present {
			gpus = append(gpus, strconv.Itoa(i))
		}
		return gpus
	}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index, err := strconv.Atoi(entry)
		valid := err == nil && index >= 0 && index < present || strings.HasPrefix(entry, "GPU-") || strings.HasPrefix(entry, "MIG-")
		if !valid || slices.Contains(gpus, entry) {
			break
		}
		gpus = append(gpus, entry)
	}
	return gpus
}
