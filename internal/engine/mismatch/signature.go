package mismatch

import (
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/rankwire/rankwire/internal/engine/datatype"
)

// Label is a name that ranks can compare cheaply.
type Label struct {
	Text string
	hash uint64
}

// NewLabel hashes a name.
func NewLabel(text string) *Label {
	h := fnv.New64a()
	h.Write([]byte(text))
	return &Label{text, h.Sum64()}
}

// Signature is what all ranks must agree on in a collective.
type Signature struct {
	Name   *Label
	Op     *Label        // or nil
	Type   datatype.Type // zero for no data
	Count  int           // negative where ranks may differ
	Root   int           // negative for none
	Counts uint64        // the HashCounts of counts that all ranks give, or zero
	// Given, if it has a type, is reported in place of Type and Count. Ranks need not agree on it.
	Given Given
}

// Given is a call's data in the words of a program whose ranks may describe the same data differently.
type Given struct {
	Count int // negative for none
	Type  string
}

// HashCounts condenses a count for each rank.
func HashCounts(counts []int) uint64 {
	h := uint64(1)
	for _, n := range counts {
		h = mix(h, uint64(n))
	}
	return h
}

func mix(h, word uint64) uint64 {
	h = (h ^ word) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Hash is what every message of the collective carries. It is never zero.
func (s *Signature) Hash() uint64 {
	h := s.Name.hash + uint64(s.Root)*0xd6e8feb86659fd93 + s.Counts
	if s.Op != nil {
		h += 3 * s.Op.hash
	}
	return mix(mix(h, uint64(s.Type)), uint64(s.Count)) | 1
}

func (s *Signature) String() string {
	data := s.Given
	if data.Type == "" && s.Type != 0 {
		data = Given{s.Count, s.Type.String()}
	}
	var parts []string
	switch {
	case data.Type != "" && data.Count >= 0:
		parts = append(parts, fmt.Sprintf("%d x %s", data.Count, data.Type))
	case data.Type != "":
		parts = append(parts, data.Type)
	}
	if s.Counts != 0 {
		parts = append(parts, fmt.Sprintf("counts with hash %08x", uint32(s.Counts)))
	}
	if s.Op != nil {
		parts = append(parts, s.Op.Text)
	}
	if s.Root >= 0 {
		parts = append(parts, fmt.Sprintf("root %d", s.Root))
	}
	return s.Name.Text + "(" + strings.Join(parts, ", ") + ")"
}
