package shm

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/mailbox"
)

// loanWords is a rank's shared state in the protocol for loans. A borrower stores
// which loan it is using, and then checks that the loan's epoch is current. A lender
// advances the epoch, and then checks for a borrower. So one of them sees the other.
type loanWords struct {
	borrowing *atomic.Uint64 // the result of use, with `writing` and `stoppable`; or 0
	target    *iovec         // of its write through the kernel
	idle      *atomic.Uint32
	epochs    []byte // a word for each borrower, which Recall advances
}

// peer is what this rank knows of a rank of its node, or of itself.
type peer struct {
	loanWords
	card
	probed, reachable bool // through the kernel
}

// iovec is the kernel's struct of that name. The kernel reads it as a copy begins,
// so a lender that sets its length to zero calls off a write that has not.
type iovec struct{ at, n atomic.Uint64 }

func (v *iovec) set(at uint64, n int) {
	v.at.Store(at)
	v.n.Store(uint64(n))
}

const (
	writing   = 1 << 31
	stoppable = 1 << 30 // the write goes through the kernel, to the target

	// Loan.Terms has these flags, then a 32-bit epoch, then the loan's number.
	valid, mapped           = 1, 2
	epochShift, numberShift = 2, 34

	// copyPatience is how long Recall lets a borrower finish its copy. Only one that
	// is stopped, or in a slow operator, takes that long.
	copyPatience = 100 * time.Millisecond
)

func newLoanWords(b []byte) loanWords {
	return loanWords{
		borrowing: (*atomic.Uint64)(unsafe.Pointer(&b[0])), target: (*iovec)(unsafe.Pointer(&b[8])),
		idle: mailbox.Word(b, mailbox.Line), epochs: b[2*mailbox.Line:],
	}
}

// use names a loan and its lender in one word.
func use(lender int, l transport.Loan) uint64 { return l.Terms>>numberShift<<32 | uint64(lender+1) }

func (t *Transport) epoch(lender, borrower int) *atomic.Uint32 {
	return mailbox.Word(t.peers[lender].epochs, 4*borrower)
}

// Lend implements [transport.Direct].
func (t *Transport) Lend(to int, buf []byte, access transport.Access) transport.Loan {
	t.loans++
	terms := t.loans<<numberShift | uint64(t.epoch(t.me, t.Index(to)).Load())<<epochShift | valid
	// Plain stores can be stopped only by detaching pages, which views would not follow.
	b := t.heap.find(buf)
	if b != nil && !b.detached && (access != transport.Writable || !b.viewed) {
		b.viewed = b.viewed || access == transport.Lasting
		offset := b.offset + int(memory.Address(buf)-memory.Address(b.memory))
		return transport.Loan{Address: uint64(offset), Terms: terms | mapped}
	}
	if access == transport.Lasting {
		return transport.Loan{}
	}
	return transport.Loan{Address: uint64(memory.Address(buf)), Terms: terms}
}

// Recall implements [transport.Direct].
func (t *Transport) Recall(to int, l transport.Loan, buf []byte) {
	borrower := &t.peers[t.Index(to)]
	t.epoch(t.me, t.Index(to)).Add(1)
	for start := time.Now(); ; time.Sleep(50 * time.Microsecond) {
		doing := borrower.borrowing.Load()
		if doing&^(writing|stoppable) != use(t.me, l) || exited(int(borrower.PID)) {
			return
		}
		if time.Since(start) >= copyPatience && t.cutOff(borrower, doing, buf) && borrower.borrowing.CompareAndSwap(doing, 0) {
			return
		}
	}
}

// cutOff makes sure that a borrower which does not finish cannot change buf, and
// reports whether it could.
func (t *Transport) cutOff(borrower *peer, doing uint64, buf []byte) bool {
	switch {
	case doing&writing == 0:
		return true
	case doing&stoppable != 0:
		borrower.target.n.Store(0)
		return stopped(int(borrower.PID))
	}
	return t.heap.detach(buf)
}

// Borrow implements [transport.Direct].
func (t *Transport) Borrow(from int, l transport.Loan) bool {
	lender, mine := t.Index(from), t.peers[t.me].borrowing
	mine.Store(use(lender, l))
	if l.Terms&valid == 0 || t.epoch(lender, t.me).Load() != uint32(l.Terms>>epochShift) {
		mine.Store(0)
		return false
	}
	return true
}

// Return implements [transport.Direct].
func (t *Transport) Return(int) error {
	if t.peers[t.me].borrowing.Swap(0) == 0 {
		return transport.ErrTorn
	}
	return nil
}

// View implements [transport.Direct].
func (t *Transport) View(from int, l transport.Loan, off, n int) []byte {
	if l.Terms&mapped == 0 {
		return nil
	}
	view, _ := t.heap.view(t.Index(from), int(l.Address)+off, n) // without it, the data takes the queue
	return view
}

// Read implements [transport.Direct].
func (t *Transport) Read(from int, l transport.Loan, off int, dst []byte) bool {
	if l.Terms&mapped == 0 {
		var source iovec
		source.set(l.Address+uint64(off), len(dst))
		return t.throughKernel(from, &source, dst, false)
	}
	view := t.View(from, l, off, len(dst))
	memory.Move(dst, view, off+cap(dst))
	return view != nil
}

// Write implements [transport.Direct]. It stores only into whole pages of a mapped
// loan, because those are what the lender can detach.
func (t *Transport) Write(from int, l transport.Loan, off int, src []byte) int {
	mine, using := &t.peers[t.me], use(t.Index(from), l)
	if l.Terms&mapped == 0 {
		mine.target.set(l.Address+uint64(off), len(src))
		if !mine.borrowing.CompareAndSwap(using, using|writing|stoppable) || !t.throughKernel(from, mine.target, src, true) {
			return 0
		}
		return len(src)
	}
	view := t.View(from, l, off, len(src))
	pages := memory.WholePages(view)
	if len(pages) == 0 || &pages[0] != &view[0] || !mine.borrowing.CompareAndSwap(using, using|writing) {
		return 0
	}
	if memory.GoodStrings {
		memory.Copy(pages, src[:len(pages)])
	} else { // ordinary stores would fetch each line from the lender's core
		memory.Stream(pages, src[:len(pages)])
	}
	return len(pages)
}

// throughKernel copies to or from a peer's memory. The first time, it checks
// that the process id really is that peer's. A refusal is not asked again.
func (t *Transport) throughKernel(rank int, there *iovec, buf []byte, write bool) bool {
	p := &t.peers[t.Index(rank)]
	if !p.probed {
		var place iovec
		place.set(p.Address, nonceBytes)
		nonce := make([]byte, nonceBytes)
		p.probed = true
		p.reachable = crossCopy(int(p.PID), &place, nonce, false) && string(nonce) == p.Nonce
	}
	copied := p.reachable && crossCopy(int(p.PID), there, buf, write)
	calledOff := there.n.Load() == 0
	p.reachable = copied || p.reachable && calledOff
	return copied
}

// SetIdle implements [transport.Direct].
func (t *Transport) SetIdle(idle bool) {
	var word uint32
	if idle {
		word = 1
	}
	memory.Publish((*uint32)(unsafe.Pointer(t.peers[t.me].idle)), word)
}

// Idle implements [transport.Direct].
func (t *Transport) Idle(peer int) bool { return t.peers[t.Index(peer)].idle.Load() != 0 }
