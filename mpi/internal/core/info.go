package core

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Info is an MPI_Info.
type Info struct {
	Object
	Hints Hints
}

// Infos is their table.
var Infos = NewTable("Info", abi.Named("MPI_ERR_INFO"), func(string) *Info { return new(Info) })

// Pairs returns an info's hints, or none for nil.
func (i *Info) Pairs() Hints {
	if i == nil {
		return nil
	}
	return i.Hints
}

// Hints is keys and their values, in the order in which the keys were set. It is never changed in
// place, so objects and threads can share it.
type Hints []Hint

// Hint is one of them.
type Hint struct{ Key, Value string }

func (h Hints) index(key string) int {
	return slices.IndexFunc(h, func(hint Hint) bool { return hint.Key == key })
}

// Get returns the value of a key.
func (h Hints) Get(key string) (value string, found bool) {
	if i := h.index(key); i >= 0 {
		return h[i].Value, true
	}
	return "", false
}

// With returns the hints with more keys, or other values.
func (h Hints) With(more ...Hint) Hints {
	h = slices.Clone(h)
	for _, hint := range more {
		if i := h.index(hint.Key); i >= 0 {
			h[i] = hint
		} else {
			h = append(h, hint)
		}
	}
	return h
}

// Without returns the hints without a key.
func (h Hints) Without(key string) Hints {
	return slices.DeleteFunc(slices.Clone(h), func(hint Hint) bool { return hint.Key == key })
}
