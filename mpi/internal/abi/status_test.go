package abi

import (
	"runtime"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// statuses returns an array of them in an ABI, full of ones, and its words.
func statuses(t *testing.T, a table.ABI, n int) (Status, []int32) {
	Choose(a, make([]Word, len(a.Symbolic())))
	words := slices.Repeat([]int32{-1}, n*StatusBytes()/4)
	t.Cleanup(func() { runtime.KeepAlive(words) })
	return Status(AddressOf(&words[0])), words
}

func TestAStatusHasItsABIsLayout(t *testing.T) {
	for a, want := range map[table.ABI][]int32{
		table.Standard: {3, 4, -1, 1, 5, 2, -1, -1},
		table.MPICH:    {5, 2<<1 | 1, 3, 4, -1},
		table.OpenMPI:  {3, 4, -1, 1, 5, 2},
	} {
		array, words := statuses(t, a, 3)
		array.At(1).Set(Receipt{Source: 3, Tag: 4, Bytes: 2<<32 | 5, Cancelled: true})
		untouched := slices.Repeat([]int32{-1}, len(want))
		if !slices.Equal(words, slices.Concat(untouched, want, untouched)) {
			t.Errorf("%v: the second of three statuses left %v, want %v there", a, words, want)
		}
	}
}

func TestAStatusKeepsAnyCountApartFromTheFlag(t *testing.T) {
	for _, a := range table.ABIs {
		s, _ := statuses(t, a, 1)
		for _, bytes := range []int{0, 1, 1<<31 - 1, 1 << 31, 1<<32 - 1, 1 << 32, 1<<63 - 1} {
			for _, cancelled := range []bool{true, false} {
				if s.SetCount(bytes, cancelled); s.Bytes() != bytes || s.Cancelled() != cancelled {
					t.Errorf("%v: %d, %v became %d, %v", a, bytes, cancelled, s.Bytes(), s.Cancelled())
				}
			}
		}
	}
}

func TestAStatusHasItsABIsWildcards(t *testing.T) {
	for a, want := range map[table.ABI]struct{ anySource, procNull, anyTag int32 }{
		table.Standard: {-1, -3, -2},
		table.MPICH:    {-2, -1, -1},
		table.OpenMPI:  {-1, -2, -1},
	} {
		s, _ := statuses(t, a, 1)
		if s.Set(Empty); *s.Source() != want.anySource || *s.Tag() != want.anyTag {
			t.Errorf("%v: an empty status has the source %d and the tag %d", a, *s.Source(), *s.Tag())
		}
		if s.Set(Receipt{Source: engine.NoRank}); *s.Source() != want.procNull {
			t.Errorf("%v: MPI_PROC_NULL is %d", a, *s.Source())
		}
	}
}

func TestAnIgnoredStatusTakesAnythingAndGivesNothing(t *testing.T) {
	for _, a := range table.ABIs {
		statuses(t, a, 1)
		call := Call{Args: [table.MaxParams]Word{Word(statusIgnore.Value)}}
		ignored := call.Status(0).At(9)
		ignored.Set(Empty)
		func() {
			defer func() {
				if refusal := recover(); refusal != nullStatus {
					t.Errorf("%v: reading it gave %v", a, refusal)
				}
			}()
			ignored.Bytes()
		}()
	}
}
