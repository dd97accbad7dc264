package machine

import (
	"fmt"
	"testing"
	"testing/fstest"
)

// twoPackages has two cores in each package, and two CPUs that are four apart in each core.
func twoPackages() fstest.MapFS {
	root := fstest.MapFS{}
	for cpu := range 8 {
		core, first := fmt.Sprintf("%d,%d\n", cpu%4, cpu%4+4), cpu%4/2*2
		pack := fmt.Sprintf("%d-%d,%d-%d\n", first, first+1, first+4, first+5)
		for name, text := range map[string]string{
			"topology/core_siblings_list": pack, "topology/thread_siblings_list": core, fmt.Sprint("node", first/2): "",
			"cache/index0/level": "1\n", "cache/index0/shared_cpu_list": core,
			"cache/index1/level": "3\n", "cache/index1/shared_cpu_list": pack,
		} {
			root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return root
}

func TestHolding(t *testing.T) {
	const none = -1
	root := twoPackages()
	for _, c := range []struct {
		cpus []int
		want [Parts]int
	}{
		{[]int{7}, [Parts]int{0, 2, 1, 2, none, 3, 3, 7}},
		{[]int{1, 5}, [Parts]int{0, 0, 0, 0, none, 1, 1, none}},
		{[]int{2, 3}, [Parts]int{0, 2, 1, 2, none, none, none, none}},
		{[]int{1, 2}, [Parts]int{0, none, none, none, none, none, none, none}},
	} {
		for part, want := range c.want {
			if got, found := Part(part).Holding(root, c.cpus); found != (want != none) || found && got != want {
				t.Errorf("%v of CPUs %v: got %d, %v; want %d", Part(part), c.cpus, got, found, want)
			}
		}
	}
}
