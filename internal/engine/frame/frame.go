// Package frame gives each kind of frame typed fields, and packs them into the header
// that a transport carries. Package engine has the table of what each kind is for.
//
// Frames on the data path fit one cache line: a header and at most 32 bytes. The rare
// ones that explain failures carry msgpack.
package frame

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/transport"
)

// Kind tells frames apart.
type Kind uint32

// The kinds of frame.
const (
	KindEager Kind = iota
	KindOffer
	KindRequest
	KindData
	KindCopied
	KindCredit
	KindRevoke
	KindAskCall
	KindCall
	KindAskLeft
	KindLeft
	KindDeadlock
	KindUnreceived
	KindPing
	KindPong
	KindAccess
)

// Header.Kind holds the Kind, a bit that marks a collective's tag, and the source.
const (
	kindMask      = 1<<7 - 1
	collectiveBit = 1 << 7
	sourceShift   = 8
)

// MaxRanks is the most that a frame can name.
const MaxRanks = 1 << (32 - sourceShift)

// KindOf returns the kind of a frame.
func KindOf(h *transport.Header) Kind { return Kind(h.Kind & kindMask) }

// OpID names a send or a receive to the other side of its transfer.
type OpID uint64

// Frame is a frame to send. Its payload is Payload, or if that is nil, the first
// Header.Len bytes of Words.
type Frame struct {
	Header  transport.Header
	Payload []byte
	Words   [32]byte
}

// Signal returns a frame that has nothing but its kind.
func Signal(kind Kind) Frame { return Frame{Header: transport.Header{Kind: uint32(kind)}} }

// Message is the header of a frame that concerns a message or a collective.
type Message struct {
	Comm uint64
	match.Envelope
	// Signature is what the receiver must agree with: the datatype, or in a
	// collective the hash of the call.
	Signature uint64
}

func (m Message) kind(kind Kind) uint32 {
	return uint32(kind) | uint32(m.Tag>>32)*collectiveBit | uint32(m.Source)<<sourceShift
}

// Fill writes the header of a frame with n bytes of payload.
func (m Message) Fill(h *transport.Header, kind Kind, n int) {
	h.Context, h.Check, h.Tag, h.Len, h.Kind = m.Comm, m.Signature, uint32(m.Tag), uint32(n), m.kind(kind)
}

// Frame returns a frame without payload.
func (m Message) Frame(kind Kind) (f Frame) {
	m.Fill(&f.Header, kind, 0)
	return f
}

// IsEager reports whether h opens an eager frame with this header.
func (m Message) IsEager(h *transport.Header) bool {
	return h.Context == m.Comm && h.Check == m.Signature && h.Tag == uint32(m.Tag) && h.Kind == m.kind(KindEager)
}

// MessageOf reads what Fill wrote.
func MessageOf(h *transport.Header) Message {
	tag := int(h.Tag) | int(h.Kind&collectiveBit)<<25
	return Message{h.Context, match.Envelope{Source: int(h.Kind >> sourceShift), Tag: tag}, h.Check}
}

// WithValue returns a frame whose payload is a struct of plain fields.
func WithValue[T any](m Message, kind Kind, value T) (f Frame) {
	payload, err := codec.Marshal(value)
	if err != nil {
		panic(err) // plain fields always encode
	}
	m.Fill(&f.Header, kind, len(payload))
	f.Payload = payload
	return f
}

// ValueOf reads the payload that WithValue wrote.
func ValueOf[T any](payload []byte) (T, error) {
	return codec.Unmarshal[T](payload, transport.MaxPayload)
}

const synchronousBit, smallPagesBit = 1 << 63, 1 << 62

// Offer announces a message whose data stays with its sender.
type Offer struct {
	Size int
	Send OpID
	Loan transport.Loan // of the data, or none
	// Synchronous says that the data may not be taken before a receive has matched.
	Synchronous bool
	// SmallPages says that the loan is not known to lie on huge pages.
	SmallPages bool
}

// Frame encodes the offer of a message.
func (o Offer) Frame(m Message) (f Frame) {
	m.Fill(&f.Header, KindOffer, len(f.Words))
	size := uint64(o.Size)
	if o.Synchronous {
		size |= synchronousBit
	}
	if o.SmallPages {
		size |= smallPagesBit
	}
	f.putWords(size, uint64(o.Send), o.Loan)
	return f
}

// OfferOf decodes an offer. [MessageOf] gives the rest.
func OfferOf(payload []byte) Offer {
	size, send, loan := words(payload)
	return Offer{int(size &^ (synchronousBit | smallPagesBit)), OpID(send), loan, size&synchronousBit != 0, size&smallPagesBit != 0}
}

// Request asks for the bytes of an offered message from Start up to End.
type Request struct {
	Send, Recv OpID
	Start, End int
	Into       transport.Loan // where the sender may write them, or none
}

// Frame encodes a request.
func (r Request) Frame() (f Frame) {
	f.Header = transport.Header{Kind: uint32(KindRequest), Context: uint64(r.Send), Check: uint64(r.Recv), Len: uint32(len(f.Words))}
	f.putWords(uint64(r.Start), uint64(r.End), r.Into)
	return f
}

// RequestOf decodes a request.
func RequestOf(h *transport.Header, payload []byte) Request {
	start, end, into := words(payload)
	return Request{OpID(h.Context), OpID(h.Check), int(start), int(end), into}
}

// Data is the header of a part of a requested message.
type Data struct {
	Recv   OpID
	Offset int
}

// Frame returns the frame of a part.
func (d Data) Frame(part []byte) Frame {
	return Frame{Header: transport.Header{Kind: uint32(KindData), Context: uint64(d.Recv), Check: uint64(d.Offset), Len: uint32(len(part))}, Payload: part}
}

// FrameWithCopy is Frame for a part that may change before the frame is sent.
func (d Data) FrameWithCopy(part []byte) Frame {
	f := d.Frame(part)
	f.Payload = nil
	if copy(f.Words[:], part) < len(part) {
		f.Payload = bytes.Clone(part)
	}
	return f
}

// DataOf decodes the header of a part.
func DataOf(h *transport.Header) Data { return Data{OpID(h.Context), int(h.Check)} }

// Copied tells the other side of a transfer that some bytes need nothing more.
type Copied struct {
	Op    OpID
	Bytes int
	Took  time.Duration // by a sender that wrote them
}

// Frame encodes the notice.
func (c Copied) Frame() Frame {
	return Frame{Header: transport.Header{Kind: uint32(KindCopied), Context: uint64(c.Op), Check: uint64(c.Bytes), Tag: uint32(min(c.Took, math.MaxUint32))}}
}

// CopiedOf decodes the notice.
func CopiedOf(h *transport.Header) Copied {
	return Copied{OpID(h.Context), int(h.Check), time.Duration(h.Tag)}
}

// Credit lets a sender use that many more bytes of the receiver's memory.
type Credit struct{ Bytes int }

// Frame encodes the credit.
func (c Credit) Frame() Frame {
	return Frame{Header: transport.Header{Kind: uint32(KindCredit), Check: uint64(c.Bytes)}}
}

// CreditOf decodes the credit.
func CreditOf(h *transport.Header) Credit { return Credit{int(h.Check)} }

func (f *Frame) putWords(a, b uint64, l transport.Loan) {
	for i, v := range [...]uint64{a, b, l.Address, l.Terms} {
		binary.LittleEndian.PutUint64(f.Words[8*i:], v)
	}
}

func words(w []byte) (a, b uint64, l transport.Loan) {
	le := binary.LittleEndian
	return le.Uint64(w), le.Uint64(w[8:]), transport.Loan{Address: le.Uint64(w[16:]), Terms: le.Uint64(w[24:])}
}
