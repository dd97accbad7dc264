package host

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A timeline is the history of one stream. Its operations are numbered from 1.
type timeline struct {
	stream        *stream
	last          uint64 // the latest operation
	seen          uint64 // the latest that the CPU has seen finish
	after         clock  // work elsewhere that precedes the next operation
	reads, writes spans
	scattered     spans
	listed        bool // in checker.active
}

// A clock names, for some timelines, the latest operation that is included.
type clock []tick

type tick struct {
	line *timeline
	op   uint64
}

func (c clock) at(line *timeline) uint64 {
	for _, t := range c {
		if t.line == line {
			return t.op
		}
	}
	return 0
}

// merge returns c with other added, less what the CPU has seen anyway.
func (c clock) merge(other ...tick) clock {
	for _, t := range other {
		if i := slices.IndexFunc(c, func(u tick) bool { return u.line == t.line }); i >= 0 {
			c[i].op = max(c[i].op, t.op)
		} else {
			c = append(c, t)
		}
	}
	return slices.DeleteFunc(c, func(t tick) bool { return t.op <= t.line.seen })
}

// see notes that the CPU has seen the clock's work finish.
func (c clock) see() {
	for _, t := range c {
		t.line.seen = max(t.line.seen, t.op)
	}
}

// now returns, in dst's memory, the clock of all that is queued on the timeline.
func (t *timeline) now(dst clock) clock {
	return append(dst[:0], t.after...).merge(tick{t, t.last})
}

// A checker finds accesses that conflict and are not ordered. It judges work
// when it is queued, so what it finds does not depend on timing.
type checker struct {
	active []*timeline // those with accesses that the CPU may not have seen finish

	fresh, merged spans // scratch
}

// release is the CPU's access when it takes memory away, which conflicts with
// scattered accesses too.
const release = device.Write | device.Scattered

// conflict finds an access that should precede the next operation of line, or
// of the CPU if line is nil, and does not.
func (c *checker) conflict(line *timeline, b device.Buffer, mode device.Mode) (*timeline, *span, device.Mode) {
	if b.Len == 0 || mode&device.Scattered != 0 && line != nil {
		return nil, nil, 0
	}
	c.active = slices.DeleteFunc(c.active, func(t *timeline) bool {
		t.listed = t.seen < t.last
		if !t.listed {
			t.reads, t.writes, t.scattered = t.reads[:0], t.writes[:0], t.scattered[:0]
		}
		return !t.listed
	})
	for _, other := range c.active {
		if other == line {
			continue
		}
		ordered := other.seen
		if line != nil {
			ordered = max(ordered, line.after.at(other))
		}
		if s := other.writes.later(b, ordered); s != nil {
			return other, s, device.Write
		}
		if mode&device.Write != 0 {
			if s := other.reads.later(b, ordered); s != nil {
				return other, s, device.Read
			}
		}
		if mode == release {
			if s := other.scattered.later(b, ordered); s != nil {
				return other, s, device.Scattered
			}
		}
	}
	return nil, nil, 0
}

// check returns a conflict as an error.
func (c *checker) check(line *timeline, name string, b device.Buffer, mode device.Mode) error {
	other, s, earlier := c.conflict(line, b, mode)
	if other == nil {
		return nil
	}
	from, to := max(s.from, b.Ptr), min(s.to, b.End())
	return &device.HazardError{
		Range:   device.Buffer{Ptr: from, Len: int(to - from)},
		Earlier: describe(other, s.name, earlier),
		Later:   describe(line, name, mode),
	}
}

func describe(line *timeline, name string, mode device.Mode) string {
	access, where := "read", "the CPU"
	if mode&device.Write != 0 {
		access = "write"
	} else if mode == device.Scattered {
		access = "use"
	}
	if line != nil {
		where = fmt.Sprintf("stream %d", line.stream.number)
	}
	return fmt.Sprintf("the %s by %s on %s", access, name, where)
}

// record enters an operation as the next on its timeline.
func (c *checker) record(line *timeline, name string, ranges []device.Arg) {
	line.last++
	for _, list := range [...]*spans{&line.reads, &line.writes, &line.scattered} {
		c.fresh = c.fresh[:0]
		for _, a := range ranges {
			if a.Len > 0 && line.listFor(a.Mode) == list {
				c.fresh = append(c.fresh, span{device.Ptr(a.Bits), a.Buffer().End(), line.last, name})
			}
		}
		if len(c.fresh) == 0 {
			continue
		}
		c.merged = list.overlay(c.fresh.united(), line.seen, c.merged)
		if !line.listed {
			line.listed = true
			c.active = append(c.active, line)
		}
	}
}

func (t *timeline) listFor(mode device.Mode) *spans {
	switch {
	case mode&device.Scattered != 0:
		return &t.scattered
	case mode&device.Write != 0:
		return &t.writes
	}
	return &t.reads
}
