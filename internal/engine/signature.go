package engine

import (
	"fmt"
	"hash/fnv"
	"math/bits"
	"strings"
	"sync"

	"github.com/rankwire/rankwire/internal/reduce"
)

// Type identifies the elements of a buffer, alike in every process: a size, a
// scalar type if it has one, and a hash of any other type's name.
type Type uint64

const (
	scalarShift = 32
	nameShift   = 40
)

// Bytes is the type that matches every other.
const Bytes = Type(reduce.Uint8)<<scalarShift | 1

// ScalarType describes plain numbers.
func ScalarType(size int, scalar reduce.Type) Type { return Type(scalar)<<scalarShift | Type(size) }

// CompoundType describes other elements, and the scalar of the value in each if
// there is one.
func CompoundType(size int, scalar reduce.Type, name string) Type {
	t := ScalarType(size, scalar) | Type(NewLabel(name).code|1)<<nameShift
	typeNames.Store(t, name)
	return t
}

// typeNames has those of the compound types that this process has used.
var typeNames sync.Map

// Size is the bytes in one element.
func (t Type) Size() int { return int(uint32(t)) }

// count is the elements in some bytes.
func (t Type) count(bytes int) int {
	if size := uint(t.Size()); size&(size-1) == 0 {
		return bytes >> (bits.TrailingZeros(size) & 63)
	}
	return bytes / t.Size()
}

// Scalar is the type of the elements, or of the value in each.
func (t Type) Scalar() reduce.Type { return reduce.Type(t >> scalarShift) }

// Plain reports whether the elements are just scalars.
func (t Type) Plain() bool { return t>>nameShift == 0 }

func (t Type) String() string {
	if t.Plain() {
		return t.Scalar().String()
	}
	if name, ok := typeNames.Load(t); ok {
		return fmt.Sprintf("%d-byte %s", t.Size(), name)
	}
	return fmt.Sprintf("%d-byte type %06x", t.Size(), uint64(t>>nameShift))
}

// Label is a name that ranks can compare cheaply.
type Label struct {
	Text string
	code uint64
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
	Op     *Label // or nil
	Type   Type   // zero for no data
	Count  int    // negative where ranks may differ
	Root   int    // negative for none
	Counts uint64 // a hash of per-rank counts that all ranks give
}

// Mix adds a word to a hash.
func Mix(h, word uint64) uint64 {
	h = (h ^ word) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// check is what every message of the collective carries. It is never zero.
func (s *Signature) check() uint64 {
	h := s.Name.code + uint64(s.Root)*0xd6e8feb86659fd93 + s.Counts
	if s.Op != nil {
		h += 3 * s.Op.code
	}
	return Mix(Mix(h, uint64(s.Type)), uint64(s.Count)) | 1
}

func (s *Signature) String() string {
	var parts []string
	switch {
	case s.Type != 0 && s.Count >= 0:
		parts = append(parts, fmt.Sprintf("%d x %v", s.Count, s.Type))
	case s.Type != 0:
		parts = append(parts, s.Type.String())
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

// history is this rank's latest collectives, kept to explain a mismatch.
type history struct {
	records [64]record
	count   uint
}

type record struct {
	group, seq uint64
	Signature
	site site
}

func (h *history) add(g *Group, s *Signature) {
	r := &h.records[h.count%uint(len(h.records))]
	h.count++
	// Field by field: a wide load of what was just stored would wait until the
	// peer's core has given up the cache line of the message sent before.
	r.group, r.seq = g.id, g.seq
	r.Name, r.Op, r.Type, r.Count, r.Root, r.Counts = s.Name, s.Op, s.Type, s.Count, s.Root, s.Counts
	r.site.capture()
}

func (h *history) find(g *Group, tag int) *record {
	for i := range h.records {
		if r := &h.records[i]; r.group == g.id && uint32(r.seq) == uint32(tag) {
			return r
		}
	}
	return nil
}
