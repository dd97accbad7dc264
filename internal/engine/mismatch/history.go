package mismatch

import "github.com/rankwire/rankwire/internal/engine/callsite"

// History is a rank's latest collectives, kept to explain a mismatch. The zero value
// is empty.
type History struct {
	records [64]Record
	count   uint64
}

// Record is one collective that this rank started.
type Record struct {
	comm, seq uint64
	Signature
	Site callsite.Stack
}

// Add records a collective, and returns where the caller is to capture its stack.
func (h *History) Add(comm, seq uint64, s *Signature) *callsite.Stack {
	r := &h.records[h.count%uint64(len(h.records))]
	h.count++
	// Field by field: a wide load of what was just stored would wait until the
	// peer's core has given up the cache line of the message sent before.
	r.comm, r.seq = comm, seq
	r.Name, r.Op, r.Type, r.Count, r.Root, r.Counts = s.Name, s.Op, s.Type, s.Count, s.Root, s.Counts
	r.Given.Count, r.Given.Type = s.Given.Count, s.Given.Type
	return &r.Site
}

// Count is how many collectives were ever added.
func (h *History) Count() uint64 { return h.count }

// Find returns a communicator's collective, or nil if it is too old.
func (h *History) Find(comm, seq uint64) *Record {
	for i := range h.records {
		if r := &h.records[i]; r.comm == comm && r.seq == seq && r.Name != nil {
			return r
		}
	}
	return nil
}
