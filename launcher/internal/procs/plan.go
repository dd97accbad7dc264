package procs

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/machine"
)

// Slot is what one rank gets of its host.
type Slot struct {
	Env   []string
	CPUs  []int  // nil when it is not bound
	Procs string // its GOMAXPROCS
	GPU   string // its entry in CUDA_VISIBLE_DEVICES, if the host has GPUs
}

// Plan shares out a host among the ranks of spec, in their order.
func Plan(spec Spec, inherited []string, host machine.Machine, gpus []string) []Slot {
	shares := slices.Repeat([]machine.Machine{host}, len(spec.Ranks))
	if spec.BindTo != "" {
		domains := machine.Domains(os.DirFS("/"), host.CPUs, spec.BindTo)
		for i := range shares {
			shares[i].CPUs = domains[i%len(domains)]
		}
	}
	cores, _ := machine.Share(shares)
	common := append(jobenv.Scrub(inherited), spec.Env...)
	if spec.Dir != "" {
		common = append(common, "PWD="+spec.Dir)
	}
	slots := make([]Slot, len(spec.Ranks))
	for i, rank := range spec.Ranks {
		s := &slots[i]
		if s.Procs = lookup(common, "GOMAXPROCS"); s.Procs == "" {
			s.Procs = strconv.Itoa(cores[i])
		}
		if spec.BindTo != "" {
			s.CPUs = shares[i].CPUs
		}
		own, device := []string{"GOMAXPROCS=" + s.Procs}, 0
		if len(gpus) > 0 {
			device = i % len(gpus)
			if s.GPU = gpus[device]; spec.IsolateGPUs {
				own, device = append(own, "CUDA_VISIBLE_DEVICES="+s.GPU), 0
			}
		}
		s.Env = lastWins(slices.Concat(common, own, []string{
			jobenv.RankVar + "=" + strconv.Itoa(rank),
			jobenv.LocalRankVar + "=" + strconv.Itoa(i),
			jobenv.LocalSizeVar + "=" + strconv.Itoa(len(spec.Ranks)),
			jobenv.DeviceVar + "=" + strconv.Itoa(device),
		}))
	}
	return slots
}

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// lastWins drops all but the last entry for each name, since programs differ in which they read.
func lastWins(env []string) []string {
	seen := make(map[string]bool, len(env))
	slices.Reverse(env)
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		again := seen[name]
		seen[name] = true
		return again
	})
	slices.Reverse(env)
	return env
}
