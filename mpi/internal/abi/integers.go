package abi

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Integers converts the handles of one kind to and from their Fortran form. A handle is its own
// integer, except for Open MPI's predefined ones, which are addresses.
type Integers struct {
	predefined []Word // by their integers
}

var integers = func() map[string]*Integers {
	all := map[string]*Integers{}
	for _, kind := range table.HandleKinds {
		all[kind] = new(Integers)
	}
	return all
}()

// IntegersOf returns those of a kind. They work once the ABI is chosen.
func IntegersOf(kind string) *Integers { return integers[kind] }

func listOpenMPIHandles() {
	for _, c := range Constants {
		if n, has := c.Fortran.Number(); has && c.Value != Missing && integers[c.Type] != nil {
			k := integers[c.Type]
			k.predefined = append(k.predefined, make([]Word, max(n+1-len(k.predefined), 0))...)
			k.predefined[n] = Word(c.Value)
		}
	}
}

// Integer returns the Fortran form of a handle.
func (k *Integers) Integer(handle Word) int32 {
	if n := slices.Index(k.predefined, handle); n >= 0 {
		return int32(n)
	}
	return int32(handle)
}

// Handle is the reverse.
func (k *Integers) Handle(integer int32) Word {
	if uint(integer) < uint(len(k.predefined)) {
		return k.predefined[integer]
	}
	return Word(uint32(integer))
}
