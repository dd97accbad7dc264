package devicewire

import (
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
)

// An element describes the items in a buffer. The zero value is untyped bytes.
// Its fields are words, so that it can be sent without padding.
type element struct {
	Type uint64 // a reduce.Type: that of the value, for the items of MinLoc and MaxLoc
	Size uint64
}

func elementOf[T any]() element {
	scalar, size := collective.Scalar[T]()
	return element{uint64(scalar), uint64(size)}
}

func (e element) number() reduce.Type { return reduce.Type(e.Type) }

// located reports whether items are pairs of a value and an index.
func (e element) located() bool { return e.Type != 0 && int(e.Size) != e.number().Size() }

func (e element) String() string {
	switch {
	case e.Size == 0:
		return "untyped data"
	case e.Type == 0:
		return fmt.Sprintf("%d-byte items", e.Size)
	case e.located():
		return fmt.Sprintf("%v with an index", e.number())
	}
	return e.number().String()
}

func (e element) checkBuffer(b device.Buffer) error {
	if b.Len < 0 || b.End() < b.Ptr || b.Len%max(1, int(e.Size)) != 0 {
		return fmt.Errorf("the buffer %v does not hold a whole number of %v", b, e)
	}
	return nil
}
