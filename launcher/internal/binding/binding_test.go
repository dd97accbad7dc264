package binding

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// twoSockets has 2 NUMA nodes of 4 cores. CPUs n and n+8 are the threads of one core.
func twoSockets() (h Host) {
	for id := range 16 {
		h.CPUs = append(h.CPUs, CPU{ID: id, Core: id % 8, NUMA: id % 8 / 4, Socket: id % 8 / 4})
	}
	return h
}

var fourGPUs = []GPU{{"0", 0}, {"1", 0}, {"2", 1}, {"3", 1}}

func requests(n int, gpus []GPU) (all []Request) {
	for rank := range n {
		all = append(all, Request{Rank: rank, GPUs: gpus})
	}
	return all
}

// show writes each slot as "CPUS@NUMA", and the error as it is.
func show(slots []Slot, err error) string {
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, s := range slots {
		all = append(all, fmt.Sprintf("%v@%d", s.CPUs, s.NUMA))
	}
	return strings.Join(all, " ")
}

func TestBinding(t *testing.T) {
	const node0, node1 = "[0 1 2 3 8 9 10 11]@0", "[4 5 6 7 12 13 14 15]@1"
	for name, c := range map[string]struct {
		policy Policy
		ranks  int
		gpus   []GPU
		want   string
	}{
		"not bound":             {Policy{}, 2, fourGPUs, "[]@-1 []@-1"},
		"the GPU's node":        {Policy{BindTo: "numa"}, 4, fourGPUs, node0 + " " + node0 + " " + node1 + " " + node1},
		"the GPU's socket":      {Policy{BindTo: "socket"}, 1, fourGPUs[2:], node1},
		"nodes in turn":         {Policy{BindTo: "numa"}, 3, nil, node0 + " " + node1 + " " + node0},
		"a GPU with no node":    {Policy{BindTo: "numa"}, 2, []GPU{{"0", NoNode}}, node0 + " " + node1},
		"a GPU out of reach":    {Policy{BindTo: "core"}, 1, []GPU{{"0", 7}}, "[0 8]@0"},
		"cores near the GPU":    {Policy{BindTo: "core"}, 4, fourGPUs, "[0 8]@0 [1 9]@0 [4 12]@1 [5 13]@1"},
		"two cores each":        {Policy{BindTo: "core", PerRank: 2}, 4, fourGPUs, "[0 1 8 9]@0 [2 3 10 11]@0 [4 5 12 13]@1 [6 7 14 15]@1"},
		"a full node spills":    {Policy{BindTo: "core", PerRank: 3}, 2, fourGPUs, "[0 1 2 8 9 10]@0 [3 4 5 11 12 13]@-1"},
		"cores over sockets":    {Policy{BindTo: "core", Spread: "socket"}, 3, nil, "[0 8]@0 [4 12]@1 [1 9]@0"},
		"hardware threads":      {Policy{BindTo: "hwthread", PerRank: 2}, 2, fourGPUs[1:], "[0 1]@0 [4 5]@1"},
		"more ranks than cores": {Policy{BindTo: "core"}, 9, nil, "[0 8]@0 [1 9]@0 [2 10]@0 [3 11]@0 [4 12]@1 [5 13]@1 [6 14]@1 [7 15]@1 [0 8]@0"},
		"too many of its own":   {Policy{BindTo: "core", PerRank: 3}, 3, nil, "3 ranks with 3 each need more than the 8 cores that the job may use"},
	} {
		if got := show(Plan(twoSockets(), c.policy, requests(c.ranks, c.gpus))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestPinnedRanks(t *testing.T) {
	for text, want := range map[string]string{
		"0":       "[1 9]@0 [0 8]@0",
		"1:0-1":   "[0 8]@0 [4 5 12 13]@1",
		"0:0;1:3": "[1 9]@0 [0 7 8 15]@-1",
		"0,2-3":   "[1 9]@0 [0 2 3 8 10 11]@0",
		"0:*":     "[4 12]@1 [0 1 2 3 8 9 10 11]@0",
		"8":       "rank 1: there is no core 8: the job may use 8 on the host",
		"1:4":     "rank 1: there is no core 4: the job may use 4 on socket 1",
		"2:0":     "rank 1: there is no socket 2: the job may use 2",
	} {
		all := requests(2, nil)
		var err error
		if all[1].Cores, err = ParseCoreList(text); err != nil {
			t.Fatal(err)
		}
		if got := show(Plan(twoSockets(), Policy{BindTo: "core"}, all)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"x", "-1", "2-1", "1,", ":1", "1:", "0:1:2", "99999999"} {
		if list, err := ParseCoreList(text); err == nil {
			t.Errorf("%q: got %v", text, list)
		}
	}
}

func TestGPUsAndThreadsAreSharedOut(t *testing.T) {
	all := append(requests(4, fourGPUs[:3]), Request{GPUs: fourGPUs[2:]}) // the last is of another program
	all[1].Device = new(0)
	for quota, threads := range map[float64]int{0: 3, 1: 1} {
		host := twoSockets()
		host.Quota = quota
		slots, err := Plan(host, Policy{}, all)
		var got []string
		for _, s := range slots {
			got = append(got, fmt.Sprint(s.GPU.Name, "=", s.Device))
			if s.Threads != threads {
				t.Errorf("quota %v: a rank has %d threads, want %d", quota, s.Threads, threads)
			}
		}
		if want := []string{"1=1", "0=0", "2=2", "0=0", "3=1"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	all[1].Device = new(3)
	if _, err := Plan(twoSockets(), Policy{}, all); err == nil || !strings.Contains(err.Error(), "sees 3 GPUs") {
		t.Errorf("a GPU that is not there gave %v", err)
	}
}

func writeTree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestReadingTheTopology(t *testing.T) {
	const cpu, gpu, pci = "sys/devices/system/cpu/cpu", "proc/driver/nvidia/gpus/", "sys/bus/pci/devices/"
	root := writeTree(t, map[string]string{
		cpu + "70/topology/thread_siblings_list": "6,70", cpu + "70/topology/physical_package_id": "1", cpu + "70/node3": "",
		gpu + "0000:07:00.0/information": "GPU UUID: \t GPU-aa11\nDevice Minor: \t 2", pci + "0000:07:00.0/numa_node": "3",
		gpu + "0000:4e:00.0/information": "GPU UUID: \t GPU-bb22\nDevice Minor: \t 0", pci + "0000:4e:00.0/numa_node": "1",
		gpu + "0000:b7:00.0/information": "GPU UUID: \t GPU-cc33\nDevice Minor: \t 1", pci + "0000:b7:00.0/numa_node": "5",
		gpu + "0000:bd:00.0/information": "GPU UUID: \t GPU-dd44\nDevice Minor: \t 3", pci + "0000:bd:00.0/numa_node": "-1",
		"dev/nvidia1": "", "dev/nvidia2": "", "dev/nvidia3": "", // a container without the second card
	})
	if got, want := ReadCPUs(root, []int{70, 2}), []CPU{{70, 6, 3, 1}, {2, 2, NoNode, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	got := ReadGPUs(root, []string{"1", "0", "2", "GPU-cc", "MIG-1"})
	if want := []GPU{{"1", 5}, {"0", 3}, {"2", NoNode}, {"GPU-cc", 5}, {"MIG-1", NoNode}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzCoreList(f *testing.F) {
	f.Add("0:1-2;1:*,3")
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := ParseCoreList(text)
		if cpus, err := list.resolve(twoSockets().CPUs); err == nil && len(list) > 0 && len(cpus) == 0 {
			t.Errorf("%q binds to nothing", text)
		}
	})
}
