package devicewire

import (
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Kind names a collective.
type Kind uint8

// The collectives that a [Native] wire may have.
const (
	KindAllreduce Kind = iota
	KindReduce
	KindReduceScatter
	KindBcast
	KindAllgather
	KindAlltoall

	kindGather
	kindScatter
	kindAllgatherv
	kindAlltoallv
	kindSend
	kindRecv
	kindTransfer
	kindRegister
	kindDeregister
	kindPrepare
	kindStart
	kindWait
	kindOpen
	kindOpenPairs
	kindClose
)

var kindNames = [...]string{
	"Allreduce", "Reduce", "ReduceScatter", "Bcast", "Allgather", "Alltoall", "Gather", "Scatter", "Allgatherv", "Alltoallv",
	"Send", "Recv", "Transfer", "Register", "Deregister", "Prepare", "Prepared.Start", "Prepared.Wait", "Open", "OpenPairs", "Close",
}

func (k Kind) String() string { return kindNames[k] }

// Reduces reports whether the collective combines elements.
func (k Kind) Reduces() bool { return k <= KindReduceScatter }

// An Operation is a collective as a [Native] wire gets it.
type Operation struct {
	Kind     Kind
	Dst, Src device.Buffer // equal for Bcast; Dst is empty in Reduce except on the root
	Type     reduce.Type   // of a reduction
	Op       reduce.Op     // of a reduction, unless Average is set
	Average  bool          // the operator is [Avg]
	Root     int
}

// A call is what the user asked of a group. In Send and Recv, Src is the buffer
// and Root the peer; in Start, Root numbers the Prepared.
type call struct {
	Operation
	element              element
	dstCounts, srcCounts []int
}

func (c *call) bytes(count int) int { return count * int(c.element.Size) }

// count returns the number of elements that is the same on all ranks, or -1.
func (c *call) count() int {
	size := max(1, int(c.element.Size))
	switch {
	case c.Kind == kindScatter:
		return c.Dst.Len / size
	case c.Kind <= kindGather, c.Kind == kindSend, c.Kind == kindRecv:
		return c.Src.Len / size
	}
	return -1
}

// String gives all that the ranks of a collective must agree on, except the
// counts of Alltoallv.
func (c *call) String() string {
	var parts []string
	if c.count() >= 0 {
		parts = append(parts, fmt.Sprintf("%d x %v", c.count(), c.element))
	} else if c.element.Size > 0 {
		parts = append(parts, c.element.String())
	}
	if c.Average {
		parts = append(parts, Avg.String())
	} else if c.Op != 0 {
		parts = append(parts, c.Op.String())
	}
	switch c.Kind {
	case KindReduce, KindBcast, kindGather, kindScatter:
		parts = append(parts, fmt.Sprint("root ", c.Root))
	case kindSend:
		parts = append(parts, fmt.Sprint("to ", c.Root))
	case kindRecv:
		parts = append(parts, fmt.Sprint("from ", c.Root))
	case kindStart:
		parts = append(parts, fmt.Sprint("number ", c.Root))
	case kindAllgatherv:
		parts = append(parts, fmt.Sprint("counts ", c.dstCounts))
	}
	return fmt.Sprintf("devicewire.%v(%s)", c.Kind, strings.Join(parts, ", "))
}
