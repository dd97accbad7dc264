package machine

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// Levels are the parts of a machine that a rank can be bound to.
var Levels = []string{"hwthread", "core", "numa", "socket"}

// Domains groups cpus by the part of the machine, at one of the [Levels], that
// they belong to. root is the file system's root.
func Domains(root fs.FS, cpus []int, level string) [][]int {
	var domains [][]int
	index := map[string]int{}
	for _, id := range cpus {
		dir, name := "sys/devices/system/cpu/cpu"+strconv.Itoa(id), ""
		switch level {
		case "hwthread":
			name = dir
		case "core":
			if name = read(root, dir+"/topology/thread_siblings_list"); name == "" {
				name = dir
			}
		case "numa":
			links, _ := fs.Glob(root, dir+"/node[0-9]*") // the pattern is valid
			name = path.Base(strings.Join(links, ""))
		case "socket":
			name = read(root, dir+"/topology/physical_package_id")
		}
		if _, seen := index[name]; !seen {
			index[name], domains = len(domains), append(domains, nil)
		}
		domains[index[name]] = append(domains[index[name]], id)
	}
	return domains
}
