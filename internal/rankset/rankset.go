// Package rankset writes sets of ranks for people.
package rankset

import (
	"slices"
	"strconv"
	"strings"
)

// Ranges writes numbers in order, with runs collapsed: "0-2, 5".
func Ranges(numbers []int) string {
	sorted := slices.Compact(slices.Sorted(slices.Values(numbers)))
	var runs []string
	for i := 0; i < len(sorted); i++ {
		first := i
		for i+1 < len(sorted) && sorted[i+1] == sorted[i]+1 {
			i++
		}
		run := strconv.Itoa(sorted[first])
		if i > first {
			run += "-" + strconv.Itoa(sorted[i])
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ", ")
}

// Name writes "rank 3", "ranks 0-2, 5" or "no rank".
func Name(ranks []int) string {
	switch len(ranks) {
	case 0:
		return "no rank"
	case 1:
		return "rank " + Ranges(ranks)
	}
	return "ranks " + Ranges(ranks)
}
