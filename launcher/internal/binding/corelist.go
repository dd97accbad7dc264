package binding

import (
	"fmt"
	"strconv"
	"strings"
)

// CoreList is the cores that a rank file gives to a rank. Cores and sockets count
// from 0 among those that the job may use.
type CoreList []coreRange

type coreRange struct {
	socket      int // or -1, to count over the whole host
	first, last int // last is -1 for all
}

// ParseCoreList reads Open MPI's spelling: "3", "0-2,5", "1:0-2" for cores of
// socket 1, "1:*" for all of them, and several of these joined by semicolons.
func ParseCoreList(text string) (list CoreList, err error) {
	if text == "" {
		return nil, nil
	}
	bad := fmt.Errorf("cores %q: want a list such as 0-2,5, or 1:0-2 for cores of socket 1", text)
	for group := range strings.SplitSeq(text, ";") {
		socket := -1
		for item := range strings.SplitSeq(group, ",") {
			if before, after, found := strings.Cut(item, ":"); found {
				socket, item = index(before), after
				if socket < 0 {
					return nil, bad
				}
			}
			first, last, isRange := strings.Cut(item, "-")
			r := coreRange{socket, index(first), index(first)}
			if isRange {
				r.last = index(last)
			}
			if item == "*" {
				r.first = 0
			} else if r.first < 0 || r.last < r.first {
				return nil, bad
			}
			list = append(list, r)
		}
	}
	return list, nil
}

// index returns -1 for text that is not one.
func index(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return -1
	}
	return int(n)
}

func (list CoreList) resolve(allowed []CPU) (cpus []CPU, err error) {
	for _, r := range list {
		within, where := allowed, "the host"
		if r.socket >= 0 {
			sockets := domains(allowed, "socket")
			if r.socket >= len(sockets) {
				return nil, fmt.Errorf("there is no socket %d: the job may use %d", r.socket, len(sockets))
			}
			within, where = sockets[r.socket], "socket "+strconv.Itoa(r.socket)
		}
		cores := domains(within, "core")
		if r.last < 0 {
			r.last = len(cores) - 1
		}
		if r.last >= len(cores) {
			return nil, fmt.Errorf("there is no core %d: the job may use %d on %s", r.last, len(cores), where)
		}
		for _, core := range cores[r.first : r.last+1] {
			cpus = append(cpus, core...)
		}
	}
	return cpus, nil
}
