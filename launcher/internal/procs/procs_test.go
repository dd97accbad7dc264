package procs

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rankwire/rankwire/internal/machine"
)

func TestPlanSharesOutTheHost(t *testing.T) {
	host, gpus := machine.Machine{CPUs: []int{0, 1, 2, 3, 4, 5, 6, 7}}, []string{"4", "5", "GPU-6f"}
	inherited := []string{"CUDA_VISIBLE_DEVICES=4,5,GPU-6f", "RANKWIRE_RANK=99", "RANKWIRE_SECRET=outer"}
	values := func(spec Spec, host machine.Machine, name string) (all []string) {
		spec.Ranks = []int{4, 5, 6, 7}
		for _, slot := range Plan(spec, inherited, host, gpus) {
			all = append(all, lookup(slot.Env, name))
		}
		return all
	}
	quota := host
	quota.Quota = 1
	for _, c := range []struct {
		spec Spec
		host machine.Machine
		name string
		want []string
	}{
		{Spec{}, host, "RANKWIRE_RANK", []string{"4", "5", "6", "7"}},
		{Spec{}, host, "RANKWIRE_LOCAL_RANK", []string{"0", "1", "2", "3"}},
		{Spec{}, host, "RANKWIRE_SECRET", []string{"", "", "", ""}},
		{Spec{}, host, "GOMAXPROCS", []string{"2", "2", "2", "2"}},
		{Spec{}, quota, "GOMAXPROCS", []string{"1", "1", "1", "1"}},
		{Spec{Env: []string{"GOMAXPROCS=7"}}, quota, "GOMAXPROCS", []string{"7", "7", "7", "7"}},
		{Spec{}, host, "RANKWIRE_DEVICE", []string{"0", "1", "2", "0"}},
		{Spec{}, host, "CUDA_VISIBLE_DEVICES", slices.Repeat([]string{"4,5,GPU-6f"}, 4)},
		{Spec{IsolateGPUs: true}, host, "RANKWIRE_DEVICE", []string{"0", "0", "0", "0"}},
		{Spec{IsolateGPUs: true}, host, "CUDA_VISIBLE_DEVICES", []string{"4", "5", "GPU-6f", "4"}},
	} {
		if got := values(c.spec, c.host, c.name); !slices.Equal(got, c.want) {
			t.Errorf("%s with %+v: got %q, want %q", c.name, c.spec, got, c.want)
		}
	}
}

func TestBindingStaysInTheMask(t *testing.T) {
	host := machine.Machine{CPUs: []int{3, 9}}
	for i, slot := range Plan(Spec{Ranks: []int{0, 1, 2}, BindTo: "hwthread"}, nil, host, nil) {
		if want := []int{host.CPUs[i%2]}; !slices.Equal(slot.CPUs, want) {
			t.Errorf("rank %d is bound to %v, want %v", i, slot.CPUs, want)
		}
	}
	if cpus := Plan(Spec{Ranks: []int{0}}, nil, host, nil)[0].CPUs; cpus != nil {
		t.Errorf("by default a rank is bound to %v", cpus)
	}
}

type lastExit struct{ Exit }

func (*lastExit) Output(int, Stream, []byte) {}
func (l *lastExit) Exited(exit Exit)         { l.Exit = exit }
func (*lastExit) Drained(int, []string)      {}

func TestOOMIsClaimedOnlyWithEvidence(t *testing.T) {
	for _, c := range []struct {
		signal string
		kills  int64 // that the cgroup counts meanwhile
		want   Exit
	}{
		{"KILL", 1, Exit{Code: 137, Signal: "SIGKILL", OOM: true}},
		{"KILL", 0, Exit{Code: 137, Signal: "SIGKILL"}},
		{"TERM", 1, Exit{Code: 143, Signal: "SIGTERM"}},
	} {
		var counter atomic.Int64
		var got lastExit
		spec := Spec{Path: "/bin/sh", Args: []string{"sh", "-c", "kill -" + c.signal + " $$"}, Ranks: []int{0}}
		start(spec, nil, &got, func() int { return int(5 + counter.Add(c.kills)) }).Wait()
		if got.Exit != c.want {
			t.Errorf("got %+v, want %+v", got.Exit, c.want)
		}
	}
}
