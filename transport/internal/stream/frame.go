// Package stream holds what the transports that cross a network share: frames
// on a stream of bytes, keys from the job's secret, and the bell.
package stream

import (
	"encoding/binary"
	"fmt"

	"github.com/rankwire/rankwire/transport"
)

// HeaderSize is the size of an encoded header. Its last four bytes are padding,
// which keeps payloads of whole words aligned.
const HeaderSize = 32

// AppendHeader appends the encoding of h to b.
func AppendHeader(b []byte, h *transport.Header) []byte {
	b = binary.LittleEndian.AppendUint64(b, h.Context)
	b = binary.LittleEndian.AppendUint64(b, h.Check)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.Tag)|uint64(h.Len)<<32)
	return binary.LittleEndian.AppendUint64(b, uint64(h.Kind))
}

// Parser finds the frames in one link's bytes, however those are cut. Its zero
// value stands at the start of a stream.
type Parser struct {
	left    int // payload bytes still to come
	have    int // bytes in partial
	partial [HeaderSize]byte
	header  transport.Header
}

// Left returns how many bytes of the open frame's payload are still to come.
func (p *Parser) Left() int { return p.left }

// Feed delivers the next bytes of the stream to sink. After an error the stream
// is unusable.
func (p *Parser) Feed(sink transport.Sink, from int, data []byte) error {
	for len(data) > 0 {
		if p.left > 0 {
			piece := p.cut(data)
			data = data[len(piece):]
			sink.Continue(from, piece)
			continue
		}
		head := data
		if p.have == 0 && len(data) >= HeaderSize {
			data = data[HeaderSize:]
		} else {
			n := copy(p.partial[p.have:], data)
			p.have += n
			if p.have < HeaderSize {
				return nil
			}
			head, data, p.have = p.partial[:], data[n:], 0
		}
		p.header = transport.Header{
			Context: binary.LittleEndian.Uint64(head),
			Check:   binary.LittleEndian.Uint64(head[8:]),
			Tag:     binary.LittleEndian.Uint32(head[16:]),
			Len:     binary.LittleEndian.Uint32(head[20:]),
			Kind:    binary.LittleEndian.Uint32(head[24:]),
		}
		if p.header.Len > transport.MaxPayload {
			return fmt.Errorf("received a frame of %d bytes; the limit is %d", p.header.Len, transport.MaxPayload)
		}
		p.left = int(p.header.Len)
		piece := p.cut(data)
		data = data[len(piece):]
		sink.Begin(from, &p.header, piece)
	}
	return nil
}

// cut takes the part of data that belongs to the open frame.
func (p *Parser) cut(data []byte) []byte {
	n := min(p.left, len(data))
	p.left -= n
	return data[:n:n]
}
