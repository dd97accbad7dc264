package stream

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/transport"
)

// recorder encodes again what it is given.
type recorder struct{ data []byte }

func (r *recorder) Begin(_ int, h *transport.Header, piece []byte) {
	r.data = append(AppendHeader(r.data, h), piece...)
}
func (r *recorder) Continue(_ int, piece []byte) { r.data = append(r.data, piece...) }
func (r *recorder) Window(int) []byte            { return nil }
func (r *recorder) Broken(int, error)            {}

func parse(data []byte, chunk int) ([]byte, error) {
	var p Parser
	var r recorder
	for part := range slices.Chunk(data, chunk) {
		if err := p.Feed(&r, 0, part); err != nil {
			return r.data, err
		}
	}
	return r.data, nil
}

func frames(sizes ...int) (data []byte) {
	for _, n := range sizes {
		data = AppendHeader(data, &transport.Header{Context: 1 << 60, Check: 2, Tag: 1 << 31, Len: uint32(n), Kind: 4})
		data = append(data, bytes.Repeat([]byte{byte(n)}, n)...)
	}
	return data
}

func TestFramesSurviveAnyCut(t *testing.T) {
	want := frames(0, 1, 0, 31, 32, 33, 100, 0)
	for chunk := 1; chunk <= len(want); chunk++ {
		if got, err := parse(want, chunk); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("chunks of %d: got %x, %v", chunk, got, err)
		}
	}
}

func TestOversizedFrameIsRefused(t *testing.T) {
	if got, err := parse(frames(transport.MaxPayload+1), 100); err == nil || len(got) > 0 {
		t.Errorf("delivered %d bytes, error %v", len(got), err)
	}
}

func FuzzParser(f *testing.F) {
	f.Add(frames(3, 0, 40), uint8(7))
	f.Fuzz(func(t *testing.T, data []byte, chunk uint8) {
		whole, wholeErr := parse(data, len(data)+1)
		cut, cutErr := parse(data, int(chunk)+1)
		if !bytes.Equal(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("whole: %x, %v; cut: %x, %v", whole, wholeErr, cut, cutErr)
		}
	})
}
