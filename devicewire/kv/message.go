package kv

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// The tags on a link's communicators.
const (
	tagMessage = iota
	tagPacked  // a slot's bytes, or word that a shared slot is full
	tagCredit  // word that a shared slot is free
)

// A kind is the meaning of a message. On each edge a request goes: pull, data
// for each step, finish, received, sealed. The receiving ranks then decide the
// outcome among themselves.
type kind int

const (
	kindPull     kind = iota + 1 // the destination's blocks are free to write
	kindOffer                    // between jobs: the sender waits for a pull
	kindData                     // a range of a step follows on the channel
	kindFinish                   // there are no more steps
	kindReceived                 // every byte is in place, and the checksums agree
	kindSealed                   // and the source's lease held until now
	kindFail                     // the request has failed at the other end of the edge
	kindReady                    // this and the next five are between siblings; see outcome
	kindAsk
	kindVote
	kindWithdraw
	kindVeto
	kindVerdict
	kindBye // the last message of a rank
)

type message struct {
	Kind     kind     `msgpack:"kind"`
	ID       string   `msgpack:"id,omitempty"`
	Path     int      `msgpack:"path,omitempty"`
	Peer     string   `msgpack:"peer,omitempty"` // between siblings
	Metadata []byte   `msgpack:"metadata,omitempty"`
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
	First  int    `msgpack:"first,omitempty"`
}

func encodeManifest(m kvplan.Manifest) manifest {
	encoded := manifest{}
	for group, t := range m {
		encoded[group] = blockTable{device.Bytes(t.Blocks), t.Tokens, t.FirstToken}
	}
	return encoded
}

func (m manifest) decode() kvplan.Manifest {
	decoded := kvplan.Manifest{}
	for group, t := range m {
		blocks := make([]int, len(t.Blocks)/8)
		copy(device.Bytes(blocks), t.Blocks)
		decoded[group] = kvplan.Table{Blocks: blocks, Tokens: t.Tokens, FirstToken: t.First}
	}
	return decoded
}

// find returns the undecided transfer that a message is about, or nil. Another
// rank may speak of a request before this rank has started its half.
func (e *Engine) find(l *link, m *message) *Transfer {
	key, to := requestKey{m.ID, l.direction}, target{m.Path, m.Peer}
	if l.peer != nil {
		to.peer = l.peer.address()
	}
	t := e.open[key]
	end, ended := e.history.entries[key]
	switch {
	case l.lost != nil:
		return nil
	case ended:
		if end.failure == nil {
			end.failure = e.self.failure(ErrDuplicate)
		}
		l.refuse(m, end.failure)
		return nil
	case t == nil && slices.Contains([]kind{kindOffer, kindData, kindFinish, kindReceived, kindSealed}, m.Kind):
		return nil
	case t == nil:
		t = e.newTransfer(key, to)
		e.admit(t, l.peer)
	}
	if err := t.checkSender(l, to); err != nil {
		f := e.self.failure(err)
		t.fail(f)
		l.refuse(m, f)
		return nil
	}
	if t.decided {
		return nil
	}
	return t
}

// checkSender reports whether the other end of a link has a part in the request.
func (t *Transfer) checkSender(l *link, to target) error {
	if !t.target.fits(to) {
		return t.target.mismatch(to)
	}
	if l.sibling {
		return nil
	}
	if l.peer != nil {
		t.bindPeer(l.peer, nil)
	}
	switch {
	case t.legOn(l) != nil:
		return nil
	case t.failure != nil:
		return t.failure.err()
	}
	return fmt.Errorf("%w: %v takes another route for the request", collective.ErrMismatch, l.place)
}

// refuse answers a message, if its sender would wait for an answer.
func (l *link) refuse(m *message, f *failure) {
	answer := message{ID: m.ID, Path: m.Path, Peer: m.Peer, Failure: f}
	switch m.Kind {
	case kindPull, kindOffer:
		answer.Kind = kindFail
	case kindReady, kindAsk, kindVote:
		answer.Kind = kindVeto
	default:
		return
	}
	l.post(answer)
}

// handle acts on any message but data and bye.
func (e *Engine) handle(l *link, m *message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.find(l, m)
	if t == nil {
		return
	}
	switch leg := t.legOn(l); m.Kind {
	case kindPull:
		leg.pulled(m)
	case kindOffer:
	case kindFinish:
		leg.verify(m)
	case kindReceived:
		leg.seal()
	case kindSealed:
		leg.sealed = true
		t.proceed()
	case kindFail:
		t.fail(m.Failure)
	default:
		t.checkLease()
		t.takeMetadata(m.Metadata)
		t.outcome.hear(slices.Index(t.siblings.links, l), m.Kind, m.Failure)
	}
}
