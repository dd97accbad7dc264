package kv

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// The tags on a pair's communicator.
const (
	tagMessage = iota
	tagPacked  // a slot's bytes, or word that a shared slot is full
	tagCredit  // word that a shared slot is free
)

// A kind is the meaning of a message. On each edge a request goes: pull, data
// for each step, finish, received, sealed. The decode ranks then settle the
// outcome among themselves.
type kind int

const (
	kindPull     kind = iota + 1 // the destination's blocks are free to write
	kindData                     // a range of a step follows on the lane
	kindFinish                   // there are no more steps
	kindReceived                 // every byte is in place, and the checksums agree
	kindSealed                   // and the source's lease held until now
	kindFail                     // the request has failed at the other end of the edge
	kindVote                     // see outcome
	kindWithdraw
	kindVeto
	kindVerdict
	kindBye // the last message of a rank
)

type message struct {
	Kind     kind     `msgpack:"kind"`
	ID       string   `msgpack:"id,omitempty"`
	Path     int      `msgpack:"path,omitempty"`
	Manifest manifest `msgpack:"manifest,omitempty"` // the sender's, once
	Checksum bool     `msgpack:"checksum,omitempty"`
	Failure  *failure `msgpack:"failure,omitempty"`

	// The first range of a step says how to derive it.
	Fields    []string         `msgpack:"fields,omitempty"`
	Selection kvplan.Selection `msgpack:"selection,omitempty"`
	Hash      []byte           `msgpack:"hash,omitempty"`

	From int    `msgpack:"from,omitempty"`
	To   int    `msgpack:"to,omitempty"`
	Sum  uint64 `msgpack:"sum,omitempty"`
}

// A manifest travels with its block ids as raw memory. Encoding thousands of them
// one by one would delay a request's first byte.
type manifest map[string]blockTable

type blockTable struct {
	Blocks []byte `msgpack:"blocks"`
	Tokens int    `msgpack:"tokens"`
}

func encodeManifest(m kvplan.Manifest) manifest {
	encoded := manifest{}
	for group, t := range m {
		encoded[group] = blockTable{device.Bytes(t.Blocks), t.Tokens}
	}
	return encoded
}

func (m manifest) decode() kvplan.Manifest {
	decoded := kvplan.Manifest{}
	for group, t := range m {
		blocks := make([]int, len(t.Blocks)/8)
		copy(device.Bytes(blocks), t.Blocks)
		decoded[group] = kvplan.Table{Blocks: blocks, Tokens: t.Tokens}
	}
	return decoded
}

// find returns the undecided transfer that a peer's message is about, or nil. A
// peer may speak of a request before this rank has started its half.
func (e *Engine) find(p *peer, m *message) *Transfer {
	t := e.open[m.ID]
	end, ended := e.history.entries[m.ID]
	switch {
	case ended:
		if end.failure == nil {
			end.failure = e.failure(ErrDuplicate)
		}
		p.refuse(m, end.failure)
		return nil
	case t == nil && slices.Contains([]kind{kindData, kindFinish, kindReceived, kindSealed}, m.Kind):
		return nil
	case t == nil:
		t = e.newTransfer(m.ID, e.paths[m.Path])
		e.admit(t)
	case t.path.index != m.Path:
		f := e.failure(pathMismatch(t.path.index, m.Path))
		t.fail(f)
		p.refuse(m, f)
		return nil
	}
	if t.decided {
		return nil
	}
	return t
}

func pathMismatch(a, b int) error {
	return fmt.Errorf("%w: the request is on path %d on one rank and on path %d on another", collective.ErrMismatch, a, b)
}

// refuse answers a message, if its sender would wait for an answer.
func (p *peer) refuse(m *message, f *failure) {
	switch m.Kind {
	case kindPull:
		p.post(message{Kind: kindFail, ID: m.ID, Path: m.Path, Failure: f})
	case kindVote:
		p.post(message{Kind: kindVeto, ID: m.ID, Path: m.Path, Failure: f})
	}
}

// handle acts on any message but data and bye.
func (e *Engine) handle(p *peer, m *message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.find(p, m)
	if t == nil {
		return
	}
	switch l := t.legTo(p); m.Kind {
	case kindPull:
		l.pulled(m)
	case kindFinish:
		l.verify(m)
	case kindReceived:
		l.seal()
	case kindSealed:
		l.sealed = true
		t.approveIfSealed()
	case kindFail:
		t.fail(m.Failure)
	default:
		t.outcome.hear(slices.Index(t.path.decoders, p.rank), m.Kind, m.Failure)
	}
}
