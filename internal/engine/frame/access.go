package frame

import (
	"encoding/binary"

	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/transport"
)

// Access asks the target of a one-sided call to take a step on its part of a window.
type Access struct {
	Comm   uint64 // the window's
	Origin int    // the asker's rank in it
	window.Step
	// Bytes is how much of the part the step covers.
	Bytes int
	// Answer is where the answer goes, if the action has one.
	Answer  Data
	Operand []byte
	// Runs is empty, or for a spread step the encoding of where its bytes lie. Its target decodes
	// that into Layout.
	Runs   []byte
	Layout *layout.Layout
}

// The payload of an answered action opens with the op that awaits the answer. Then comes
// Bytes for a Get, and otherwise Bytes above the offset of the answer.
const (
	answerBytes = 16
	bytesShift  = 46
)

// The payload of a spread step is the op that awaits any answer, Bytes, the length of the runs, the
// runs and the operand.
const spreadHeadBytes = 16

// The flags of a frame's tag.
const (
	spreadFlag = 1 << 24
	inTurnFlag = 1 << 25
)

// MaxElement is the largest element of an atomic step. With it a step's Bytes fit above
// bytesShift.
const MaxElement = 64 << 10

// Frame encodes an access. The frame has a copy of the operand, unless Borrows says otherwise.
func (a *Access) Frame() (f Frame) {
	tag := int(a.Action) | int(a.Op)<<8 | int(a.Scalar)<<16
	m := Message{Comm: a.Comm, Envelope: match.Envelope{Source: a.Origin, Tag: tag}, Signature: uint64(a.Offset)}
	if len(a.Runs) > 0 {
		return a.spreadFrame(m)
	}
	if !a.Action.Answered() {
		m.Fill(&f.Header, KindAccess, len(a.Operand))
		if a.Borrows() {
			f.Payload = a.Operand
		} else {
			copy(f.Words[:], a.Operand)
		}
		return f
	}
	n := answerBytes + len(a.Operand)
	m.Fill(&f.Header, KindAccess, n)
	extent := uint64(a.Bytes)
	if a.Action != window.Get {
		extent = extent<<bytesShift | uint64(a.Answer.Offset)
	}
	binary.LittleEndian.PutUint64(f.Words[:], uint64(a.Answer.Recv))
	binary.LittleEndian.PutUint64(f.Words[8:], extent)
	if n <= len(f.Words) {
		copy(f.Words[answerBytes:], a.Operand)
	} else {
		f.Payload = append(append(make([]byte, 0, n), f.Words[:answerBytes]...), a.Operand...)
	}
	return f
}

// Borrows reports whether the access's frame refers to its operand.
func (a *Access) Borrows() bool {
	return !a.Action.Answered() && len(a.Runs) == 0 && len(a.Operand) > len(Frame{}.Words)
}

func (a *Access) spreadFrame(m Message) (f Frame) {
	m.Tag |= spreadFlag
	if a.InTurn {
		m.Tag |= inTurnFlag
	}
	le := binary.LittleEndian
	f.Payload = make([]byte, 0, spreadHeadBytes+len(a.Runs)+len(a.Operand))
	f.Payload = le.AppendUint64(f.Payload, uint64(a.Answer.Recv))
	f.Payload = le.AppendUint32(f.Payload, uint32(a.Bytes))
	f.Payload = le.AppendUint32(f.Payload, uint32(len(a.Runs)))
	f.Payload = append(f.Payload, a.Runs...)
	f.Payload = append(f.Payload, a.Operand...)
	m.Fill(&f.Header, KindAccess, len(f.Payload))
	return f
}

// IsSpread reports whether the frame of an access is that of a spread step.
func IsSpread(h *transport.Header) bool { return h.Tag&spreadFlag != 0 }

func (a *Access) decodeSpread(payload []byte) {
	le := binary.LittleEndian
	rest := payload[spreadHeadBytes:]
	runs := min(int(le.Uint32(payload[12:])), len(rest))
	a.Answer.Recv, a.Bytes = OpID(le.Uint64(payload)), int(le.Uint32(payload[8:]))
	a.Runs, a.Operand = rest[:runs], rest[runs:]
}

// AccessOf decodes an access, whose operand is then part of the payload. Without the
// payload it gives what the header holds.
func AccessOf(h *transport.Header, payload []byte) Access {
	m := MessageOf(h)
	a := Access{Comm: m.Comm, Origin: m.Source, Bytes: int(h.Len), Operand: payload}
	a.Step = window.Step{Action: window.Action(m.Tag), Op: reduce.Op(m.Tag >> 8), Scalar: reduce.Type(m.Tag >> 16), Offset: int(m.Signature)}
	if IsSpread(h) && len(payload) >= spreadHeadBytes {
		a.InTurn = h.Tag&inTurnFlag != 0
		a.decodeSpread(payload)
		return a
	}
	if !a.Action.Answered() || len(payload) < answerBytes {
		return a
	}
	extent := binary.LittleEndian.Uint64(payload[8:])
	a.Answer.Recv, a.Bytes, a.Operand = OpID(binary.LittleEndian.Uint64(payload)), int(extent), payload[answerBytes:]
	if a.Action != window.Get {
		a.Bytes, a.Answer.Offset = int(extent>>bytesShift), int(extent&(1<<bytesShift-1))
	}
	return a
}
