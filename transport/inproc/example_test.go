package inproc_test

import (
	"fmt"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// tagPrinter is a Sink for frames with no payload.
type tagPrinter struct{ transport.Sink }

func (tagPrinter) Begin(from int, h *transport.Header, _ []byte) {
	fmt.Println(from, "sent tag", h.Tag)
}

func ExampleNew() {
	ranks := inproc.New(3)
	ranks[2].Begin(0, &transport.Header{Tag: 7}, nil)
	for ranks[0].Poll(tagPrinter{}) { // until nothing more happens
	}
	// Output: 2 sent tag 7
}
