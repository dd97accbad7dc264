package machine

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// Part is a kind of hardware that CPUs share.
type Part int

// The parts, from the largest down.
const (
	Host Part = iota
	Package
	NUMANode
	L3Cache
	L2Cache
	L1Cache
	Core
	Thread
	Parts // their number
)

// String returns the name that hwloc gives the part.
func (p Part) String() string {
	return [Parts]string{"Machine", "Package", "NUMANode", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"}[p]
}

// Holding numbers the instance of the part that all of some CPUs belong to, if Linux's files under
// root say that there is one.
func (p Part) Holding(root fs.FS, cpus []int) (instance int, found bool) {
	for i, cpu := range cpus {
		own, err := strconv.Atoi(p.instance(root, cpu))
		if err != nil || i > 0 && own != instance {
			return 0, false
		}
		instance = own
	}
	return instance, len(cpus) > 0
}

// instance returns the number of a CPU's instance, mostly that of its first CPU, or "" if unknown.
func (p Part) instance(root fs.FS, cpu int) string {
	folder := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", cpu)
	switch p {
	case Host:
		return "0"
	case Package:
		return firstNumber(root, folder+"topology/core_siblings_list")
	case NUMANode:
		if nodes, _ := fs.Glob(root, folder+"node[0-9]*"); len(nodes) > 0 {
			return strings.TrimPrefix(path.Base(nodes[0]), "node")
		}
	case L3Cache, L2Cache, L1Cache:
		caches, _ := fs.Glob(root, folder+"cache/index*")
		for _, cache := range caches {
			if "L"+firstNumber(root, cache+"/level")+"Cache" == p.String() {
				return firstNumber(root, cache+"/shared_cpu_list")
			}
		}
	case Core:
		return firstNumber(root, folder+"topology/thread_siblings_list")
	case Thread:
		return strconv.Itoa(cpu)
	}
	return ""
}

// firstNumber returns the digits with which a file begins.
func firstNumber(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	text := string(data)
	return strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789"))
}
