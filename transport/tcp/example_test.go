package tcp_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/tcp"
	"github.com/rankwire/rankwire/transport/transporttest"
)

// collector gathers the payload of a frame.
type collector struct{ payload []byte }

func (c *collector) Begin(from int, _ *transport.Header, piece []byte) { c.Continue(from, piece) }
func (c *collector) Continue(_ int, piece []byte)                      { c.payload = append(c.payload, piece...) }
func (c *collector) Window(int) []byte                                 { return nil }
func (c *collector) Broken(int, error)                                 {}

// Programs get their transports from rankwire.Join. This one drives a link itself.
func Example() {
	message := []byte("hello")
	var ranks sync.WaitGroup
	for _, meeting := range transporttest.NewMeetings(2) {
		ranks.Go(func() {
			t, err := tcp.Open(context.Background(), meeting, tcp.Config{Secret: []byte("a random secret"), Loopback: true})
			if err != nil {
				log.Fatal(err)
			}
			defer t.Close()

			var got collector
			done := func() bool { t.Poll(&got); return len(got.payload) == len(message) }
			if meeting.Rank() == 0 {
				t.Begin(1, &transport.Header{Len: uint32(len(message))}, message)
				done = t.Flush
			}
			bell := make(chan struct{}, 1)
			for t.Arm(bell); !done(); t.Arm(bell) {
				<-bell
			}
			if meeting.Rank() == 1 {
				fmt.Printf("rank 1 got %q\n", got.payload)
			}
		})
	}
	ranks.Wait()
	// Output: rank 1 got "hello"
}
