package host

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/device"
)

// A span is the latest access of its kind to some bytes, on one timeline. An
// earlier one needs no record: whatever follows the latest follows it too.
type span struct {
	from, to device.Ptr
	op       uint64
	name     string
}

// spans is sorted and disjoint.
type spans []span

// after returns the index of the first span that ends after p.
func (s spans) after(p device.Ptr) int {
	return sort.Search(len(s), func(i int) bool { return s[i].to > p })
}

// later returns a span that overlaps b and comes after the given operation.
func (s spans) later(b device.Buffer, op uint64) *span {
	for i := s.after(b.Ptr); i < len(s) && s[i].from < b.End(); i++ {
		if s[i].op > op {
			return &s[i]
		}
	}
	return nil
}

// united sorts the spans of one operation, and joins those that touch.
func (s spans) united() spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	out := s[:1]
	for _, e := range s[1:] {
		if last := &out[len(out)-1]; e.from <= last.to {
			last.to = max(last.to, e.to)
		} else {
			out = append(out, e)
		}
	}
	return out
}

// overlay lays fresh spans over the list. Before the list grows it drops what
// the CPU has seen. It works in scratch, and returns that for the next call.
func (s *spans) overlay(fresh spans, seen uint64, scratch spans) spans {
	list := *s
	if most := 2 * len(fresh); len(list)+most > cap(list) {
		list = slices.DeleteFunc(list, func(e span) bool { return e.op <= seen })
		list = slices.Grow(list, len(list)+most)
	}
	first := list.after(fresh[0].from)
	end, out := first, scratch[:0]
	var covered device.Ptr // everything below is in out
	keep := func(old span, below device.Ptr) {
		old.from, old.to = max(old.from, covered), min(old.to, below)
		if old.from < old.to {
			out = append(out, old)
		}
	}
	for _, f := range fresh {
		for ; end < len(list) && list[end].from < f.to; end++ {
			if keep(list[end], f.from); list[end].to > f.to {
				break
			}
		}
		out, covered = append(out, f), f.to
	}
	if end < len(list) && list[end].from < covered {
		keep(list[end], list[end].to)
		end++
	}
	*s = slices.Replace(list, first, end, out...)
	return out
}
