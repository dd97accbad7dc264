package transport_test

import (
	"fmt"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// printer is a Sink for frames that arrive whole.
type printer struct{}

func (printer) Begin(from int, h *transport.Header, piece []byte) {
	fmt.Printf("from %d with tag %d: %s\n", from, h.Tag, piece)
}
func (printer) Continue(int, []byte) {}
func (printer) Window(int) []byte    { return nil }
func (printer) Broken(int, error)    {}

// No method blocks, so one goroutine can drive both ends of a link.
func Example() {
	ranks, message := inproc.New(2), []byte("hello")
	ranks[0].Begin(1, &transport.Header{Tag: 7, Len: uint32(len(message))}, message)
	ranks[0].Flush()
	for ranks[1].Poll(printer{}) { // until nothing more happens
	}
	// Output: from 0 with tag 7: hello
}
