// Package binding shares out a host's cores, memory and GPUs among its ranks.
package binding

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// NoNode stands for an unknown NUMA node, or for no single one.
const NoNode = -1

// CPU is a hardware thread, and the parts of the machine that it belongs to.
type CPU struct {
	ID     int `msgpack:"id"`
	Core   int `msgpack:"core"` // the lowest id among the core's threads
	NUMA   int `msgpack:"numa"`
	Socket int `msgpack:"socket"`
}

// GPU is a visible GPU.
type GPU struct {
	Name string `msgpack:"name"` // its entry in CUDA_VISIBLE_DEVICES
	NUMA int    `msgpack:"numa"`
}

// Host is the processors that a job may use on one host.
type Host struct {
	CPUs  []CPU   `msgpack:"cpus"`
	Quota float64 `msgpack:"quota"` // of its cgroup, in cores; zero when there is none
}

// ReadCPUs describes the CPUs with these ids. root is the file system's root. With
// an empty root, or where the system does not say, each is a core on one socket.
func ReadCPUs(root string, ids []int) []CPU {
	cpus := make([]CPU, len(ids))
	for i, id := range ids {
		cpus[i] = CPU{ID: id, Core: id, NUMA: NoNode}
		if root == "" {
			continue
		}
		dir := "sys/devices/system/cpu/cpu" + strconv.Itoa(id)
		cpus[i].Core = leadingNumber(read(root, dir+"/topology/thread_siblings_list"), id)
		cpus[i].Socket = leadingNumber(read(root, dir+"/topology/physical_package_id"), 0)
		if links, _ := filepath.Glob(filepath.Join(root, dir, "node[0-9]*")); len(links) > 0 { // the pattern is valid
			cpus[i].NUMA = leadingNumber(strings.TrimPrefix(filepath.Base(links[0]), "node"), NoNode)
		}
	}
	return cpus
}

// ReadGPUs finds the NUMA node of each entry of a visible list, without loading
// the driver. An index counts in the order of the PCI bus, as CUDA does among GPUs
// of one model. root may be empty, as for [ReadCPUs].
func ReadGPUs(root string, visible []string) []GPU {
	var cards []card
	if root != "" && len(visible) > 0 {
		cards = readCards(root)
	}
	gpus := make([]GPU, len(visible))
	for i, name := range visible {
		index, err := strconv.Atoi(name)
		if err != nil {
			index = slices.IndexFunc(cards, func(c card) bool { return strings.HasPrefix(c.uuid, name) })
		}
		gpus[i] = GPU{Name: name, NUMA: NoNode}
		if index >= 0 && index < len(cards) {
			gpus[i].NUMA = cards[index].numa
		}
	}
	return gpus
}

type card struct {
	uuid string
	numa int
}

// readCards lists the GPUs that CUDA would count, in the order of the PCI bus.
func readCards(root string) (cards []card) {
	const dir = "proc/driver/nvidia/gpus"
	entries, _ := os.ReadDir(filepath.Join(root, dir)) // named by PCI address, and sorted
	for _, entry := range entries {
		fields := map[string]string{}
		for line := range strings.Lines(read(root, dir+"/"+entry.Name()+"/information")) {
			key, value, _ := strings.Cut(line, ":")
			fields[key] = strings.TrimSpace(value)
		}
		if minor := fields["Device Minor"]; minor == "" || mayOpen(root, "dev/nvidia"+minor) {
			numa := read(root, "sys/bus/pci/devices/"+strings.ToLower(entry.Name())+"/numa_node")
			cards = append(cards, card{fields["GPU UUID"], leadingNumber(numa, NoNode)})
		}
	}
	return cards
}

func read(root, name string) string {
	data, _ := os.ReadFile(filepath.Join(root, name)) // each caller has a value for a missing file
	return string(data)
}

// leadingNumber returns the number that text starts with, as in "4-5" or "4,68".
func leadingNumber(text string, otherwise int) int {
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}

// mayOpen reports whether a device is there for this process. A container lacks the
// files of other GPUs, and a scheduler's cgroup refuses to open them.
func mayOpen(root, name string) bool {
	return unix.Access(filepath.Join(root, name), unix.R_OK) == nil // opening it would start the GPU, which takes a second
}

// Levels are the parts of a machine that a rank can be bound to.
var Levels = []string{"hwthread", "core", "numa", "socket"}

// domains groups CPUs by the part of the machine, at one of the [Levels], that they belong to.
func domains(cpus []CPU, level string) (all [][]CPU) {
	index := map[int]int{}
	for _, cpu := range cpus {
		key := cpu.ID
		switch level {
		case "core":
			key = cpu.Core
		case "numa":
			key = cpu.NUMA
		case "socket":
			key = cpu.Socket
		}
		if _, seen := index[key]; !seen {
			index[key] = len(all)
			all = append(all, nil)
		}
		all[index[key]] = append(all[index[key]], cpu)
	}
	return all
}
