package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
)

var errTooManyNodes = fmt.Errorf("more than %d nodes", jobenv.MaxSize)

// expandNodes expands a list such as "lx[15,18-19],rack[0-1]_blade[00-03]", in order.
func expandNodes(list string) ([]string, error) {
	var names []string
	stems := []string{""} // of the entry being read
	for rest := strings.TrimSpace(list) + ","; rest != ""; {
		i := strings.IndexAny(rest, ",[")
		literal, mark := rest[:i], rest[i]
		rest = rest[i+1:]
		endings := []string{""}
		if mark == '[' {
			ranges, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("a bracket is not closed")
			}
			var err error
			if endings, err = expandRanges(ranges); err != nil {
				return nil, err
			}
			rest = after
		}
		if len(names)+len(stems)*len(endings) > jobenv.MaxSize {
			return nil, errTooManyNodes
		}
		var longer []string
		for _, stem := range stems {
			for _, ending := range endings {
				name := stem + literal + ending
				if len(name) > 255 {
					return nil, errors.New("a name is longer than 255 bytes")
				}
				longer = append(longer, name)
			}
		}
		stems = longer
		if mark == ',' {
			names, stems = append(names, stems...), []string{""}
		}
	}
	return names, nil
}

// expandRanges expands "15,18,032-033", keeping the padding.
func expandRanges(ranges string) ([]string, error) {
	var numbers []string
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		low, err1 := strconv.ParseUint(first, 10, 48)
		high, err2 := strconv.ParseUint(last, 10, 48)
		if err1 != nil || err2 != nil || high < low || len(first) > 20 {
			return nil, fmt.Errorf("%q is not a number or a rising range", item)
		}
		if uint64(len(numbers))+high-low >= jobenv.MaxSize {
			return nil, errTooManyNodes
		}
		for n := low; n <= high; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(first), n))
		}
	}
	return numbers, nil
}

// expandCounts expands "2(x3),1".
func expandCounts(list string) ([]int, error) {
	var counts []int
	for item := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		text, times, repeated := strings.Cut(item, "(x")
		times, closed := strings.CutSuffix(times, ")")
		if !repeated {
			times = "1"
		} else if !closed {
			return nil, fmt.Errorf("%q: want N or N(xM)", item)
		}
		count, err1 := jobenv.ParseCount(text)
		repeat, err2 := jobenv.ParseCount(times)
		if err := cmp.Or(err1, err2); err != nil {
			return nil, err
		}
		if len(counts)+repeat > jobenv.MaxSize {
			return nil, errTooManyNodes
		}
		for range repeat {
			counts = append(counts, count)
		}
	}
	return counts, nil
}
