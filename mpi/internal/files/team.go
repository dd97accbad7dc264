package files

import (
	"fmt"
	"math"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/fileio"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

type label = *mismatch.Label

var (
	openLabel         = mismatch.NewLabel("MPI_File_open")
	closeLabel        = mismatch.NewLabel("MPI_File_close")
	setSizeLabel      = mismatch.NewLabel("MPI_File_set_size")
	preallocateLabel  = mismatch.NewLabel("MPI_File_preallocate")
	syncLabel         = mismatch.NewLabel("MPI_File_sync")
	setAtomicityLabel = mismatch.NewLabel("MPI_File_set_atomicity")
	setViewLabel      = mismatch.NewLabel("MPI_File_set_view")
	seekSharedLabel   = mismatch.NewLabel("MPI_File_seek_shared")
)

// team is the ranks that have opened a file.
type team struct{ *engine.Comm }

// leader is the rank that acts where only one may.
const leader = 0

func (t team) leads() bool { return t.Rank() == leader }

func (t team) call(name label) fileio.Call {
	return fileio.Call{Comm: t.Comm, Place: call.Place{Rank: t.Rank(), Size: len(t.Members())}, Name: name, Type: datatype.Bytes}
}

// same is an argument in which the ranks must not differ.
type same struct {
	what  string
	value int
}

// agree is a barrier that gives every rank the failure of the lowest that has one, or else an error
// if they differ in an argument.
func (t team) agree(name label, failure error, arguments ...same) error {
	least := []int{math.MaxInt}
	if failure != nil {
		least[0] = t.Rank()
	}
	for _, a := range arguments {
		least = append(least, a.value, ^a.value)
	}
	if err := t.call(name).Least(core.Forever, least); err != nil {
		return err
	}
	if least[0] != math.MaxInt {
		return t.spread(name, classified(failure), least[0])
	}
	for i, a := range arguments {
		if low, high := least[1+2*i], ^least[2+2*i]; low != high {
			return abi.Errorf(errNotSame, "the ranks differ in the %s: one has %d, and another %d", a.what, low, high)
		}
	}
	return nil
}

// spread returns one rank's failure on all.
func (t team) spread(name label, failure error, from int) error {
	c, head := t.call(name), []int{math.MaxInt, math.MaxInt}
	var text []byte
	if t.Rank() == from {
		text = []byte(failure.Error())
		head = []int{core.CodeOf(failure), len(text)}
	}
	if err := c.Least(core.Forever, head); err != nil {
		return err
	}
	if t.Rank() != from {
		text = make([]byte, head[1])
	}
	if err := c.Bcast(core.Forever, text, from); err != nil {
		return err
	}
	if t.Rank() == from {
		return failure
	}
	return &abi.Error{Code: head[0], Cause: fmt.Errorf("on rank %d of the file: %s", from, text)}
}
