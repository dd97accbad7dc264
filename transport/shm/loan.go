package shm

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/mailbox"
)

// desk is a rank's part of the protocol for loans. A borrower says whose memory
// it is in, and then checks that its loan is current; a lender outdates its
// loans, and then checks for a borrower. One of them sees the other.
type desk struct {
	borrowing *atomic.Uint32 // the lender's index plus 1, and `writing`
	idle      *atomic.Uint32
	epochs    []byte // a word for each borrower, which Recall advances

	card
	probed, reachable bool // through the kernel
}

const (
	writing = 1 << 31

	// Loan.Terms is an epoch above these bits.
	valid, mapped, termBits = 1, 2, 2

	// readPatience is how long Recall waits for a reader before it tells the
	// reader to distrust what it got. Only a stopped process takes that long.
	readPatience = 200 * time.Millisecond
)

func newDesk(b []byte) desk {
	return desk{borrowing: mailbox.Word(b, 0), idle: mailbox.Word(b, mailbox.Line), epochs: b[2*mailbox.Line:]}
}

func (t *Transport) epoch(lender, borrower int) *atomic.Uint32 {
	return mailbox.Word(t.desks[lender].epochs, 4*borrower)
}

// Lend implements [transport.Direct].
func (t *Transport) Lend(to int, buf []byte) transport.Loan {
	terms := uint64(t.epoch(t.me, t.Index(to)).Load())<<termBits | valid
	if at, ok := t.heap.offset(buf); ok {
		return transport.Loan{Address: uint64(at), Terms: terms | mapped}
	}
	return transport.Loan{Address: uint64(address(buf)), Terms: terms}
}

// Recall implements [transport.Direct].
func (t *Transport) Recall(to int) {
	peer, inside := &t.desks[t.Index(to)], uint32(t.me+1)
	t.epoch(t.me, t.Index(to)).Add(1)
	for start := time.Now(); peer.borrowing.Load()&^writing == inside && !exited(int(peer.PID)); time.Sleep(50 * time.Microsecond) {
		if time.Since(start) > readPatience && peer.borrowing.CompareAndSwap(inside, 0) {
			return
		}
	}
}

// Borrow implements [transport.Direct].
func (t *Transport) Borrow(from int, l transport.Loan) bool {
	lender, mine := t.Index(from), t.desks[t.me].borrowing
	mine.Store(uint32(lender + 1))
	if l.Terms&valid == 0 || t.epoch(lender, t.me).Load() != uint32(l.Terms>>termBits) {
		mine.Store(0)
		return false
	}
	return true
}

// Return implements [transport.Direct].
func (t *Transport) Return(int) error {
	if t.desks[t.me].borrowing.Swap(0) == 0 {
		return transport.ErrTorn
	}
	return nil
}

// View implements [transport.Direct].
func (t *Transport) View(from int, l transport.Loan, off, n int) []byte {
	if l.Terms&mapped == 0 {
		return nil
	}
	view, _ := t.heap.slice(t.Index(from), int(l.Address)+off, n) // without it, the data takes the queue
	return view
}

// Read implements [transport.Direct].
func (t *Transport) Read(from int, l transport.Loan, off int, dst []byte) bool {
	if l.Terms&mapped == 0 {
		return t.throughKernel(from, l.Address+uint64(off), dst, false)
	}
	view := t.View(from, l, off, len(dst))
	memory.Move(dst, view, off+cap(dst))
	return view != nil
}

// Write implements [transport.Direct].
func (t *Transport) Write(from int, l transport.Loan, off int, src []byte) bool {
	if inside := uint32(t.Index(from) + 1); !t.desks[t.me].borrowing.CompareAndSwap(inside, inside|writing) {
		return false
	}
	if l.Terms&mapped == 0 {
		return t.throughKernel(from, l.Address+uint64(off), src, true)
	}
	view := t.View(from, l, off, len(src))
	if view != nil {
		memory.Stream(view, src)
	}
	return view != nil
}

// throughKernel copies to or from a peer's address. The first time, it checks
// that the process id really is that peer's. A refusal is not asked again.
func (t *Transport) throughKernel(rank int, at uint64, buf []byte, write bool) bool {
	peer := &t.desks[t.Index(rank)]
	if !peer.probed {
		nonce := make([]byte, nonceBytes)
		peer.probed = true
		peer.reachable = crossCopy(int(peer.PID), peer.Address, nonce, false) && string(nonce) == peer.Nonce
	}
	peer.reachable = peer.reachable && crossCopy(int(peer.PID), at, buf, write)
	return peer.reachable
}

// SetIdle implements [transport.Direct].
func (t *Transport) SetIdle(idle bool) {
	var word uint32
	if idle {
		word = 1
	}
	memory.Publish((*uint32)(unsafe.Pointer(t.desks[t.me].idle)), word)
}

// Idle implements [transport.Direct].
func (t *Transport) Idle(peer int) bool { return t.desks[t.Index(peer)].idle.Load() != 0 }
