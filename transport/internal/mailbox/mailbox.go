// Package mailbox carries frames through queues in memory that several ranks
// see. The shm transport runs it on a mapping, and inproc on the Go heap, where
// the race detector can watch it.
package mailbox

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// Space is the memory of a group of ranks, numbered from 0. All of it starts
// zeroed.
type Space interface {
	// Door returns a rank's DoorBytes.
	Door(rank int) []byte
	// Head, Bulk and Cells return the three parts of a queue, backed by memory.
	Head(from, to int) ([]byte, error)
	Bulk(from, to int) ([]byte, error)
	Cells(from, to int) ([]byte, error)
	// Wake wakes a rank whose Sleeping word was just cleared of a sleeper.
	Wake(rank int, sleeper uint32)
}

// The values of a Sleeping word, which say who is to be woken.
const (
	Listener = 1 << iota // whoever rings the rank's bell
	Caller               // a thread that waits by itself
)

// DoorBytes is the size of the door of one of n ranks: a word that says whether
// it sleeps, then the count and list of the ranks that have opened a queue to it.
func DoorBytes(n int) int { return (Line + 4*(n+2) + Line - 1) / Line * Line }

// Word is the aligned word at an offset of shared memory.
func Word(b []byte, at int) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&b[at])) }

type end struct {
	cursor
	peer, rank int            // the other end, in the group and in the world
	sleeping   *atomic.Uint32 // its door
	left       int            // bytes of the reader's open frame
	piece      int            // the size of the open frame's pieces, but for the last
	seen       int            // the size of the piece that the reader has just looked at
	failed     bool
}

// Mailbox is one rank's queues. It has the data path of a transport.
type Mailbox struct {
	writers []*end // by world rank
	readers []*end
	reader  []*end         // the same, by world rank
	knock   *atomic.Uint32 // where the next sender will name itself
	broken  []failure

	// Sleeping is set by a rank that wants to be woken, and cleared by its waker.
	Sleeping *atomic.Uint32

	space    Space
	geometry Geometry
	me       int
	members  []int // world ranks
	index    []int // their inverse
}

type failure struct {
	rank  int
	cause error
}

// New returns the mailbox of members[me], in a world of some size.
func New(space Space, g Geometry, members []int, me, world int) Mailbox {
	door := space.Door(me)
	m := Mailbox{
		writers: make([]*end, world), reader: make([]*end, world), knock: Word(door, Line+4), Sleeping: Word(door, 0),
		space: space, geometry: g, me: me, members: members, index: make([]int, world),
	}
	for i, rank := range members {
		m.index[rank] = i
	}
	return m
}

// Empty returns the mailbox of a rank that has no peers.
func Empty() Mailbox { return Mailbox{knock: new(atomic.Uint32), Sleeping: new(atomic.Uint32)} }

// Index is a member's number in the group.
func (m *Mailbox) Index(rank int) int { return m.index[rank] }

func (m *Mailbox) newEnd(peer, from, to int) *end {
	e := &end{peer: peer, rank: m.members[peer], sleeping: Word(m.space.Door(peer), 0)}
	if head, err := m.space.Head(from, to); m.check(e, err) {
		e.cursor = newCursor(m.geometry, head, m.pairOf(e))
	}
	return e
}

// pairOf returns the pair of a new end, which the queue in the other direction may have made.
func (m *Mailbox) pairOf(e *end) *pair {
	for _, other := range []*end{m.writers[e.rank], m.reader[e.rank]} {
		if other != nil && other.pair != nil {
			return other.pair
		}
	}
	return newPair(m.geometry, m.me < e.peer)
}

// check ends the link if its memory could not be had.
func (m *Mailbox) check(e *end, err error) bool {
	if err != nil {
		e.failed = true
		m.broken = append(m.broken, failure{e.rank, err})
	}
	return err == nil
}

func (m *Mailbox) openBulk(e *end, from, to int) (ok bool) {
	var err error
	e.bulk, err = m.space.Bulk(from, to)
	return m.check(e, err)
}

// prepare gets the memory that a writer needs for a payload of n bytes, which is more than a slot holds.
func (m *Mailbox) prepare(w *end, n int) (ok bool) {
	if w.bulk == nil && !m.openBulk(w, m.me, w.peer) {
		return false
	}
	if min(n, w.limit) > claimBytes && w.pair.cells.halves[w.pair.cells.own] == nil {
		half, err := m.space.Cells(m.me, w.peer)
		if !m.check(w, err) {
			return false
		}
		w.pair.cells.bring(half)
	}
	return true
}

// mapPiece gets the memory that holds a reader's piece.
func (m *Mailbox) mapPiece(r *end, at *place) (ok bool) {
	if !at.inCells {
		return m.openBulk(r, r.peer, m.me)
	}
	var err error
	r.pair.cells.halves[at.half], err = m.space.Cells(r.peer, m.me)
	return m.check(r, err)
}

func (m *Mailbox) openWriter(to int) *end {
	w := m.newEnd(m.index[to], m.me, m.index[to])
	m.writers[to] = w
	if !w.failed {
		door := m.space.Door(w.peer)
		Word(door, Line+4*int(Word(door, Line).Add(1))).Store(uint32(m.me) + 1)
	}
	return w
}

// wake follows a store that the peer may be waiting for. The load can pass a
// memory.Publish, which Announce allows for.
func (m *Mailbox) wake(e *end) {
	if e.sleeping.Load() != 0 {
		m.wakeSleeper(e)
	}
}

func (m *Mailbox) wakeSleeper(e *end) {
	if sleeper := e.sleeping.Swap(0); sleeper != 0 {
		m.space.Wake(e.peer, sleeper)
	}
}

// Begin implements transport.Transport.
func (m *Mailbox) Begin(to int, h *transport.Header, payload []byte) (n int, ok bool) {
	w := m.writers[to]
	if w == nil {
		w = m.openWriter(to)
	}
	if w.failed || len(payload) > inlineBytes && !m.prepare(w, len(payload)) {
		return len(payload), true
	}
	n = w.cut(len(payload))
	if !w.put(h, payload[:n], len(payload)) {
		return 0, false
	}
	m.wake(w)
	if n < len(payload) {
		w.piece = n
		n += m.Continue(to, payload[n:])
	}
	return n, true
}

// Continue implements transport.Transport.
func (m *Mailbox) Continue(to int, rest []byte) (n int) {
	w := m.writers[to]
	for n < len(rest) {
		piece := rest[n:min(len(rest), n+w.piece)]
		if !w.put(nil, piece, len(rest)-n) {
			break
		}
		n += len(piece)
		m.wake(w)
	}
	return n
}

// Flush implements transport.Transport. Nothing is ever held back.
func (m *Mailbox) Flush() bool { return true }

// Poll implements transport.Transport. It takes one piece from each queue, so
// that a caller who then has what it wants leaves the rest uncopied.
func (m *Mailbox) Poll(sink transport.Sink) (busy bool) {
	for _, r := range m.readers {
		if s := r.at(r.slot); atomic.LoadUint32(&s.stamp) == r.slot+1 {
			m.take(r, s, sink)
			busy = true
		}
	}
	if m.knock.Load() != 0 || m.broken != nil {
		m.housekeep(sink)
		return true
	}
	return busy
}

func (m *Mailbox) take(r *end, s *slot, sink transport.Sink) {
	first := r.left == 0
	if first {
		r.left, r.piece = int(s.len), r.cut(int(s.len))
	}
	n := min(r.left, r.piece)
	r.left -= n
	var piece []byte
	if n <= inlineBytes {
		piece = s.inline[:n]
	} else {
		if !r.mapped(s.place()) && !m.mapPiece(r, s.place()) {
			r.cursor = cursor{slots: make([]slot, 1)}
			return
		}
		piece = r.bulkPiece(s.place(), n)
	}
	if first {
		sink.Begin(r.rank, (*transport.Header)(unsafe.Pointer(s)), piece)
	} else {
		sink.Continue(r.rank, piece)
	}
	r.seen = n
	m.Skip(r.rank)
}

// Peek implements transport.Queue.
func (m *Mailbox) Peek(from, polls int) (*transport.Header, []byte) {
	r := m.reader[from]
	if r == nil || r.left > 0 {
		return nil, nil
	}
	s, stamp := r.at(r.slot), r.slot+1
	if r.expectsShort > 0 {
		if !memory.AwaitFetching(&s.stamp, stamp, polls, r.shortPlace(), shortBytes) {
			return nil, nil
		}
	} else if atomic.LoadUint32(&s.stamp) != stamp && (polls == 0 || !memory.Await(&s.stamp, stamp, polls)) {
		return nil, nil
	}
	h, n := (*transport.Header)(unsafe.Pointer(s)), r.cut(int(s.len))
	r.seen = n
	switch {
	case n <= inlineBytes:
		return h, s.inline[:n]
	case !r.mapped(s.place()): // Poll maps it
		return h, nil
	case isMiddle(n) && n == int(s.len):
		r.fetchFollower()
	}
	return h, r.bulkPiece(s.place(), n)
}

// Skip implements transport.Queue.
func (m *Mailbox) Skip(from int) {
	r := m.reader[from]
	if r.seen > inlineBytes {
		r.passBulk(r.at(r.slot).place())
	}
	r.noteRead(r.seen)
	if r.free() {
		m.wake(r)
	}
}

// housekeep admits new senders and reports failed links.
func (m *Mailbox) housekeep(sink transport.Sink) {
	for m.knock.Load() != 0 {
		from := int(m.knock.Load()) - 1
		if r := m.newEnd(from, from, m.me); !r.failed {
			m.readers, m.reader[r.rank] = append(m.readers, r), r
		}
		m.knock = (*atomic.Uint32)(unsafe.Add(unsafe.Pointer(m.knock), 4))
	}
	broken := m.broken
	m.broken = nil
	for _, f := range broken {
		sink.Broken(f.rank, f.cause)
	}
}

// settleTime is many times what a store takes to leave its core. A thread that loses
// its core has none left in it.
const settleTime = 3 * time.Microsecond

// Announce asks peers to wake this rank. A writer that has just missed that may
// have a frame still on its way to memory, so Announce returns only once it can be
// seen. That spares every frame a fence.
func (m *Mailbox) Announce(sleeper uint32) {
	if m.Sleeping.Swap(sleeper) == 0 {
		for start := time.Now(); time.Since(start) < settleTime; {
		}
	}
}

// Disarm implements transport.Transport.
func (m *Mailbox) Disarm() {
	if m.Sleeping.Load() != 0 && m.Sleeping.Swap(0) == Caller {
		m.space.Wake(m.me, Caller)
	}
}

// Bell is where a sleeping rank wants to be rung.
type Bell struct {
	to atomic.Value // of chan<- struct{}
}

// Set directs the bell.
func (b *Bell) Set(to chan<- struct{}) { b.to.Store(to) }

// Ring rings it without blocking.
func (b *Bell) Ring() {
	to, _ := b.to.Load().(chan<- struct{})
	select {
	case to <- struct{}{}:
	default:
	}
}
