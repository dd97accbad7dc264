package machine

import (
	"slices"
	"testing"
	"testing/fstest"
)

func tree(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestQuota(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  float64
	}{
		"no cgroups":   {nil, 0},
		"v2 unlimited": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"}, 0},
		"v2 one core":  {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "100000 100000\n"}, 1},
		"v2 tighter parent": {map[string]string{"proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/b/cpu.max": "800000 100000\n", "sys/fs/cgroup/a/cpu.max": "250000 100000\n"}, 2.5},
		"v1 in a container": {map[string]string{"proc/self/cgroup": "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, 0.5},
		"v1 unlimited": {map[string]string{"proc/self/cgroup": "1:cpu:/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, 0},
	} {
		if got, _ := quota(tree(c.files)); got != c.want {
			t.Errorf("%s: quota is %v, want %v", name, got, c.want)
		}
	}
}

func TestCores(t *testing.T) {
	for quota, want := range map[float64]int{0: 4, 0.5: 1, 1: 1, 2.5: 2, 16: 4} {
		if got := (Machine{CPUs: []int{0, 1, 2, 3}, Quota: quota}).Cores(); got != want {
			t.Errorf("4 CPUs under a quota of %v: %d cores, want %d", quota, got, want)
		}
	}
}

func TestShare(t *testing.T) {
	six := []int{0, 1, 2, 3, 4, 5}
	pod := func(name string) Machine { return Machine{CPUs: six, Quota: 1, Group: name} }
	for name, c := range map[string]struct {
		processes []Machine
		cores     []int
		crowded   bool
	}{
		"thirds":       {slices.Repeat([]Machine{{CPUs: six}}, 3), []int{2, 2, 2}, false},
		"exactly full": {slices.Repeat([]Machine{{CPUs: six}}, 6), []int{1, 1, 1, 1, 1, 1}, false},
		"one too many": {slices.Repeat([]Machine{{CPUs: six[:2]}}, 3), []int{1, 1, 1}, true},
		"bound apart":  {[]Machine{{CPUs: six[:1]}, {CPUs: six[1:]}}, []int{1, 5}, false},
		"two kernels":  {[]Machine{{Kernel: "a", CPUs: six[:1]}, {Kernel: "b", CPUs: six[:1]}}, []int{1, 1}, false},
		"shared quota": {[]Machine{pod("a"), pod("a")}, []int{1, 1}, true},
		"a quota each": {[]Machine{pod("a"), pod("b")}, []int{1, 1}, false},
	} {
		if cores, crowded := Share(c.processes); !slices.Equal(cores, c.cores) || crowded != c.crowded {
			t.Errorf("%s: got %v, %v; want %v, %v", name, cores, crowded, c.cores, c.crowded)
		}
	}
}

func TestOOMKills(t *testing.T) {
	v2 := tree(map[string]string{"proc/self/cgroup": "0::/job\n", "sys/fs/cgroup/job/memory.events": "oom 9\noom_kill 3\noom_group_kill 0\n"})
	v1 := tree(map[string]string{"proc/self/cgroup": "4:memory:/job\n", "sys/fs/cgroup/memory/job/memory.oom_control": "oom_kill_disable 1\noom_kill 2\n"})
	if got := []int{OOMKills(v2), OOMKills(v1), OOMKills(tree(nil))}; !slices.Equal(got, []int{3, 2, 0}) {
		t.Errorf("got %v, want [3 2 0]", got)
	}
}

func TestVisibleGPUs(t *testing.T) {
	if got := visibleGPUs(2, "", false); !slices.Equal(got, []string{"0", "1"}) {
		t.Errorf("unrestricted: got %q", got)
	}
	for list, want := range map[string][]string{
		"":                nil,
		"-1":              nil,
		"7, 5,4":          {"7", "5", "4"},
		"1,-1,2":          {"1"},
		"0,8,1":           {"0"},
		"GPU-9a,MIG-77,3": {"GPU-9a", "MIG-77", "3"},
		"NoDevFiles":      nil,
	} {
		if got := visibleGPUs(8, list, true); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}

func TestTheLastVisibleListWins(t *testing.T) {
	if list, set := visibleList([]string{"CUDA_VISIBLE_DEVICES=0,1", "A=b", "CUDA_VISIBLE_DEVICES="}); list != "" || !set {
		t.Errorf("got %q, %v", list, set)
	}
}
