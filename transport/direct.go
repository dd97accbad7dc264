package transport

import "errors"

// Direct is a [Transport] whose ranks can copy straight to and from each other's
// memory. One rank lends a buffer and sends the [Loan] in a frame; the other borrows
// it for each copy. A job may have several Direct transports, each for its own links.
type Direct interface {
	Transport

	// Register prepares a new shared buffer for cheap access by peers. The buffer
	// is whole pages of a private mapping that nothing has touched, and the
	// transport may map other zeroed pages in their place.
	Register(buf []byte) error
	// Unregister follows Register, when no loan of the buffer is current. The
	// caller unmaps it.
	Unregister(buf []byte)
	// Registered reports whether peers reach buf without a system call.
	Registered(buf []byte) bool

	// Lend opens buf to a peer. The caller keeps buf alive until the peer says
	// that it is done, or until Recall. The zero Loan means that it cannot be lent.
	Lend(to int, buf []byte, access Access) Loan
	// Recall ends a loan of buf, in bounded time even if the peer is stopped. When
	// it returns, the peer writes to buf no more, and will not mistake what it reads
	// for the message. What a Writable loan held is then undefined. Other loans to
	// that peer may become void, but a copy that has begun from one is not torn.
	Recall(to int, l Loan, buf []byte)

	// Borrow starts one short use of a peer's loan. It fails if the loan is void.
	Borrow(from int, l Loan) bool
	// View returns n bytes of a loan from off on, if they can be mapped, or nil.
	View(from int, l Loan, off, n int) []byte
	// Read copies from a borrowed loan, and reports whether it could. The capacity
	// of dst is how much the message has left.
	Read(from int, l Loan, off int, dst []byte) bool
	// Write copies to a borrowed Writable loan, and returns how many bytes it
	// could. It may refuse parts of pages.
	Write(from int, l Loan, off int, src []byte) int
	// Return ends a Borrow. It gives ErrTorn if the loan was recalled meanwhile.
	Return(from int) error

	// SetIdle tells peers whether this rank is waiting with nothing to do, and
	// so could take on part of a copy, or send the data in frames. Idle reads a
	// peer's answer.
	SetIdle(idle bool)
	Idle(peer int) bool
}

// Access is what a peer may do with a loan.
type Access uint8

const (
	// Readable allows View and Read, between Borrow and Return.
	Readable Access = iota
	// Writable allows Write, between Borrow and Return.
	Writable
	// Lasting allows any peer a View for as long as it likes, and is never
	// recalled. Only a registered buffer can be lent so.
	Lasting
)

// Loan describes a buffer to the peer that it was lent to. The zero Loan is none.
type Loan struct{ Address, Terms uint64 }

// ErrTorn means that a peer took its buffer back in the middle of a copy.
var ErrTorn = errors.New("the sender withdrew its buffer in the middle of a copy")
