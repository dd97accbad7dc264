package transporttest

import (
	"bytes"
	"testing"
	"time"

	"github.com/rankwire/rankwire/transport"
)

// queue checks the contract of [transport.Queue]: frames that are peeked and skipped, and
// frames that are polled, form one stream.
func (f Factory) queue(t *testing.T) {
	a, b := f.connected(t)
	q, sink := b.tr.(transport.Queue), new(lastFrame)
	for i := range 3000 { // several laps of any likely queue
		if h, _ := q.Peek(0, i%3); h != nil {
			t.Fatalf("Peek found a frame in an empty queue: %+v", *h)
		}
		sent := transport.Header{Context: uint64(i), Check: 7, Tag: 8, Kind: 9, Len: uint32(i * i % 2000 >> (i % 8))}
		payload := bytes.Repeat([]byte{byte(i)}, int(sent.Len))
		if n, ok := a.tr.Begin(1, &sent, payload); !ok || n < len(payload) || !a.tr.Flush() {
			t.Fatalf("frame %d was refused, so Skip does not free room", i)
		}
		h, piece := q.Peek(0, 1000)
		if h != nil && (*h != sent || !bytes.HasPrefix(payload, piece)) {
			t.Fatalf("Peek gave %+v with %d bytes for %+v", *h, len(piece), sent)
		}
		if h != nil && len(piece) == len(payload) && i%5 != 0 {
			q.Skip(0)
			continue
		}
		*sink = lastFrame{}
		for deadline := time.Now().Add(patience); sink.header != sent || len(sink.payload) < len(payload); b.tr.Poll(sink) {
			if time.Now().After(deadline) {
				t.Fatalf("Poll did not deliver frame %d after a Peek", i)
			}
		}
		if !bytes.Equal(sink.payload, payload) || sink.frames != 1 {
			t.Fatalf("Poll delivered %d frames for frame %d, or other bytes", sink.frames, i)
		}
	}
}

// lastFrame is a sink that keeps the latest frame.
type lastFrame struct {
	header  transport.Header
	payload []byte
	frames  int
}

func (s *lastFrame) Begin(_ int, h *transport.Header, piece []byte) {
	s.header, s.payload = *h, bytes.Clone(piece)
	s.frames++
}

func (s *lastFrame) Continue(_ int, piece []byte) { s.payload = append(s.payload, piece...) }
func (s *lastFrame) Window(int) []byte            { return nil }
func (s *lastFrame) Broken(int, error)            {}
