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
	borrowing *atomic.Uint32 // the lender's index plus 1, and `writing` and `stoppable`
	target    *stretch       // of its write through the kernel
	idle      *atomic.Uint32
	epochs    []byte // a word for each borrower, which Recall advances

	card
	probed, reachable bool // through the kernel
}

// stretch is an iovec. The kernel reads it as a copy begins, so a lender that sets
// its length to zero calls off a write that has not.
type stretch struct{ at, n atomic.Uint64 }

func (s *stretch) set(at uint64, n int) {
	s.at.Store(at)
	s.n.Store(uint64(n))
}

const (
	writing   = 1 << 31
	stoppable = 1 << 30 // the write goes through the kernel, to the target

	// Loan.Terms is an epoch above these bits.
	valid, mapped, termBits = 1, 2, 2

	// readPatience is how long Recall waits for a borrower before it tells the
	// borrower to distrust its copy. Only a stopped process takes that long.
	readPatience = 200 * time.Millisecond
)

func newDesk(b []byte) desk {
	return desk{
		borrowing: mailbox.Word(b, 0), target: (*stretch)(unsafe.Pointer(&b[8])),
		idle: mailbox.Word(b, mailbox.Line), epochs: b[2*mailbox.Line:],
	}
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

// Recall implements [transport.Direct]. It outlasts a borrower that is stopped,
// unless that one is storing into a mapped loan, which nothing can call off.
func (t *Transport) Recall(to int) {
	peer, inside := &t.desks[t.Index(to)], uint32(t.me+1)
	t.epoch(t.me, t.Index(to)).Add(1)
	for start := time.Now(); ; time.Sleep(50 * time.Microsecond) {
		doing := peer.borrowing.Load()
		if doing&^(writing|stoppable) != inside || exited(int(peer.PID)) {
			return
		}
		if time.Since(start) < readPatience {
			continue
		}
		harmless := doing&writing == 0
		if doing&stoppable != 0 {
			peer.target.n.Store(0)
			harmless = stopped(int(peer.PID)) // and so outside the kernel's copy
		}
		if harmless && peer.borrowing.CompareAndSwap(doing, 0) {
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
		var source stretch
		source.set(l.Address+uint64(off), len(dst))
		return t.throughKernel(from, &source, dst, false)
	}
	view := t.View(from, l, off, len(dst))
	memory.Move(dst, view, off+cap(dst))
	return view != nil
}

// Write implements [transport.Direct].
func (t *Transport) Write(from int, l transport.Loan, off int, src []byte) bool {
	mine, inside := &t.desks[t.me], uint32(t.Index(from)+1)
	if l.Terms&mapped == 0 {
		mine.target.set(l.Address+uint64(off), len(src))
		return mine.borrowing.CompareAndSwap(inside, inside|writing|stoppable) && t.throughKernel(from, mine.target, src, true)
	}
	view := t.View(from, l, off, len(src))
	if view == nil || !mine.borrowing.CompareAndSwap(inside, inside|writing) {
		return false
	}
	memory.Stream(view, src)
	return true
}

// throughKernel copies to or from a peer's memory. The first time, it checks
// that the process id really is that peer's. A refusal is not asked again.
func (t *Transport) throughKernel(rank int, there *stretch, buf []byte, write bool) bool {
	peer := &t.desks[t.Index(rank)]
	if !peer.probed {
		var place stretch
		place.set(peer.Address, nonceBytes)
		nonce := make([]byte, nonceBytes)
		peer.probed = true
		peer.reachable = crossCopy(int(peer.PID), &place, nonce, false) && string(nonce) == peer.Nonce
	}
	copied := peer.reachable && crossCopy(int(peer.PID), there, buf, write)
	peer.reachable = copied || peer.reachable && there.n.Load() == 0
	return copied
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
