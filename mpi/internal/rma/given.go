package rma

import (
	"sync"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// givenMemory has the memory that the program has given a window, for the report of a fault in it.
type givenMemory struct{ byBase sync.Map }

type givenRange struct {
	base abi.Address
	size int
	call core.Origin
}

func (e *givenMemory) note(c *abi.Call, base abi.Address, size int) {
	e.byBase.Store(base, givenRange{base, size, core.OriginOf(c)})
}

func (e *givenMemory) forget(base abi.Address) { e.byBase.Delete(base) }

func init() { core.ExposedBy = exposedBy }

func exposedBy(address abi.Address) string {
	for w := range Wins.All() {
		for _, value := range w.given.byBase.Range {
			if e, _ := value.(givenRange); address-e.base < abi.Address(e.size) {
				return e.call.String()
			}
		}
	}
	return ""
}
