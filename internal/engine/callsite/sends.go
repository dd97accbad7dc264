package callsite

import (
	"slices"
	"strings"
)

// Sends remembers where messages were sent, in bounded memory, so that one which is
// never received can be traced to its line. The zero value is empty.
//
// Messages with one destination are received in order, so the last of them is among
// any that are left over, and only its line is needed.
type Sends struct {
	latest [256]send
	// older has the tags of the sends that others have pushed out of latest, by line.
	older map[Short]*tagRange
	// Programs that push out many do so from one line, whose entry is kept at hand.
	lastSite  Short
	lastRange *tagRange
}

// Destination is where a message goes.
type Destination struct {
	Comm      uint64
	Rank, Tag int
}

type send struct {
	to   Destination
	site Short
}

type tagRange struct{ low, high int }

func (s *Sends) slot(to Destination) *send {
	return &s.latest[(to.Comm+uint64(to.Rank)<<32+uint64(to.Tag))*0x9e3779b97f4a7c15>>56]
}

// Record notes a send, and returns where the caller is to capture its stack.
func (s *Sends) Record(to Destination) *Short {
	slot := s.slot(to)
	if slot.to != to {
		s.replace(slot, to)
	}
	return &slot.site
}

func (s *Sends) replace(slot *send, to Destination) {
	tag := slot.to.Tag
	slot.to = to
	if s.lastRange == nil || s.lastSite != slot.site {
		if s.older == nil {
			s.older = map[Short]*tagRange{}
		}
		if s.older[slot.site] == nil {
			s.older[slot.site] = &tagRange{tag, tag}
		}
		s.lastSite, s.lastRange = slot.site, s.older[slot.site]
	}
	s.lastRange.low, s.lastRange.high = min(s.lastRange.low, tag), max(s.lastRange.high, tag)
}

// Line returns the line of the last send to a destination. For one long ago it gives
// every line that may have made it.
func (s *Sends) Line(to Destination) string {
	if slot := s.slot(to); slot.to == to {
		return slot.site.String()
	}
	var lines []string
	for site, tags := range s.older {
		if line := site.String(); line != "" && tags.low <= to.Tag && to.Tag <= tags.high {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), " or ")
}
