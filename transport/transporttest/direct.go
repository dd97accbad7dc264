package transporttest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// directPair is rank 0 of a job, which lends buf, and rank 1, which borrows it.
type directPair struct {
	*testing.T
	lender, borrower transport.Direct
	buf              []byte
}

const loanBytes = 256 << 10

// direct checks the contract of [transport.Direct], on ordinary and on registered memory.
func (f Factory) direct(t *testing.T) {
	for name, check := range map[string]func(directPair){
		"Read": directPair.read, "Write": directPair.write, "Recall": directPair.recall,
		"RecallTearsOnlyItsLoan": directPair.tearsOnlyItsLoan, "Lasting": directPair.lasting, "Idle": directPair.idle,
	} {
		t.Run(name, func(t *testing.T) { check(f.directPair(t, false)) })
		t.Run(name+"Registered", func(t *testing.T) { check(f.directPair(t, true)) })
	}
}

func (f Factory) directPair(t *testing.T, registered bool) directPair {
	ranks := f.start(t, 2)
	p := directPair{T: t, lender: ranks[0].tr.(transport.Direct), borrower: ranks[1].tr.(transport.Direct)}
	var mapper memory.Mapper
	buf, err := mapper.Map(loanBytes)
	if err == nil && registered {
		err = p.lender.Register(buf)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if registered {
			p.lender.Unregister(buf)
		}
		if err := mapper.Close(); err != nil || p.lender.Registered(buf) {
			t.Errorf("the buffer is still registered or mapped: %v", err)
		}
	})
	if p.lender.Registered(buf[1:]) != registered || bytes.Count(buf, []byte{0}) != len(buf) {
		t.Fatal("Registered is wrong, or the buffer is not zeroed")
	}
	for i := range buf {
		buf[i] = byte(i % 251)
	}
	p.buf = buf
	return p
}

// borrow lends a buffer and borrows it.
func (p directPair) borrow(buf []byte, access transport.Access) transport.Loan {
	l := p.lender.Lend(1, buf, access)
	if l == (transport.Loan{}) {
		p.Skip("the transport does not lend this memory")
	}
	if !p.borrower.Borrow(0, l) {
		p.Fatal("a new loan is void")
	}
	return l
}

func (p directPair) read() {
	l, got := p.borrow(p.buf[3:], transport.Readable), make([]byte, 70_000)
	read := p.borrower.Read(0, l, 7, got)
	view := p.borrower.View(0, l, 7, len(got))
	if read && !bytes.Equal(got, p.buf[10:70_010]) || view != nil && !bytes.Equal(view, p.buf[10:70_010]) {
		p.Error("Read or View gave other bytes")
	}
	if !read && p.lender.Registered(p.buf) {
		p.Error("a registered buffer cannot be read")
	}
	if err := p.borrower.Return(0); err != nil {
		p.Error(err)
	}
}

func (p directPair) write() {
	for _, part := range [][2]int{{0, loanBytes}, {64 << 10, 100_001}, {5, 70_000}, {0, 1}} {
		want, src := bytes.Clone(p.buf), bytes.Repeat([]byte{byte(part[1])}, part[1])
		l := p.borrow(p.buf, transport.Writable)
		n := p.borrower.Write(0, l, part[0], src)
		copy(want[part[0]:], src[:n])
		if err := p.borrower.Return(0); err != nil || !bytes.Equal(p.buf, want) {
			p.Errorf("a write of %d bytes at %d reported %d, and changed others: %v", part[1], part[0], n, err)
		}
		if n < len(src) && len(src) == loanBytes && p.lender.Registered(p.buf) {
			p.Error("whole pages of a registered buffer cannot be written")
		}
	}
}

// recall has a borrower that is stopped between Borrow and its copy.
func (p directPair) recall() {
	l := p.borrow(p.buf, transport.Writable)
	p.lender.Recall(1, l, p.buf)
	clear(p.buf)
	p.borrower.Write(0, l, 0, bytes.Repeat([]byte{1}, loanBytes))
	if bytes.IndexByte(p.buf, 1) >= 0 {
		p.Error("the borrower wrote after the recall")
	}
	if err := p.borrower.Return(0); !errors.Is(err, transport.ErrTorn) {
		p.Errorf("Return gave %v, want ErrTorn", err)
	}
	if p.borrower.Borrow(0, l) {
		p.Error("a recalled loan was borrowed")
	}
}

func (p directPair) tearsOnlyItsLoan() {
	other := p.lender.Lend(1, p.buf, transport.Readable)
	p.borrow(p.buf, transport.Readable)
	p.lender.Recall(1, other, p.buf)
	if err := p.borrower.Return(0); err != nil {
		p.Errorf("recalling another loan of the same buffer gave: %v", err)
	}
}

func (p directPair) lasting() {
	l := p.lender.Lend(0, p.buf[8:], transport.Lasting)
	if l == (transport.Loan{}) {
		return
	}
	view := p.borrower.View(0, l, 0, 8)
	if !p.lender.Registered(p.buf) || view == nil {
		p.Fatal("a lasting loan is of ordinary memory, or has no view")
	}
	view[0], p.buf[9] = 200, 201
	if p.buf[8] != 200 || view[1] != 201 {
		p.Error("the view is a copy")
	}
}

func (p directPair) idle() {
	for _, idle := range []bool{true, false} {
		p.lender.SetIdle(idle)
		if p.borrower.Idle(0) != idle || p.lender.Idle(1) {
			p.Errorf("SetIdle(%t) does not show, or shows for another rank", idle)
		}
	}
}
