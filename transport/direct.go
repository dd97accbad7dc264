package transport

import "errors"

// Direct is a [Transport] whose ranks can copy straight to and from each
// other's memory. A rank lends a buffer and sends the [Loan] in a frame.
type Direct interface {
	Transport

	// Alloc returns n zeroed bytes that peers reach with plain loads and stores.
	Alloc(n int) ([]byte, error)
	// Release frees the result of an Alloc, and reports whether buf was one.
	Release(buf []byte) bool

	// Lend opens buf to a peer until Recall. The caller keeps buf alive.
	Lend(to int, buf []byte) Loan
	// Recall voids all loans to a peer. When it returns, the peer writes to them
	// no more, and will not mistake what it reads for their contents.
	Recall(to int)
	// Mapped reports whether buf lies in the result of an Alloc.
	Mapped(buf []byte) bool

	// View returns n bytes of a mapped loan from off on, and otherwise nil.
	View(from int, l Loan, off, n int) []byte

	// Borrow starts using a peer's loan, briefly. It fails if the loan is void.
	Borrow(from int, l Loan) bool
	// Read and Write copy from and to a borrowed loan. Unless it is mapped they go
	// through the kernel, which may refuse. The capacity of dst is how much the
	// message has left.
	Read(from int, l Loan, off int, dst []byte) bool
	Write(from int, l Loan, off int, src []byte) bool
	// Return ends a Borrow. It gives ErrTorn if the lender could not wait.
	Return(from int) error

	// SetIdle tells peers whether this rank is waiting with nothing to do, and
	// so could take on half of a copy. Idle reads a peer's answer.
	SetIdle(idle bool)
	Idle(peer int) bool
}

// Loan describes a buffer to the peer that it was lent to. The zero Loan is none.
type Loan struct{ Address, Terms uint64 }

// ErrTorn means that a peer took its buffer back in the middle of a read.
var ErrTorn = errors.New("the sender withdrew its buffer while this rank was stopped")
