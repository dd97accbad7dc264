package shm

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/transporttest"
)

func open(t testing.TB, n int) []transport.Transport {
	return transporttest.OpenAll(t, n, func(ctx context.Context, m transport.Meeting) (*Transport, error) {
		return Open(ctx, m, Config{})
	})
}

func openPair(t *testing.T) (a, b *Transport) {
	all := open(t, 2)
	t.Cleanup(func() { all[0].Close(); all[1].Close() })
	return all[0].(*Transport), all[1].(*Transport)
}

func TestConformance(t *testing.T) { transporttest.Run(t, transporttest.Factory{Open: open}) }

// stranger offers a file under a name that it does not have, as a process of
// another container with the same id would.
type stranger struct{ transport.Meeting }

func (s stranger) Allgather(ctx context.Context, round string, data []byte) ([][]byte, error) {
	if c, err := codec.Unmarshal[card](data, cardLimit); err == nil && round == "shm-cards" {
		c.Nonce = "OTHER"
		data, _ = codec.Marshal(c)
	}
	return s.Meeting.Allgather(ctx, round, data)
}

func TestNodesAreProved(t *testing.T) {
	all := transporttest.OpenAll(t, 5, func(ctx context.Context, m transport.Meeting) (*Transport, error) {
		if m.Rank() == 0 {
			m = stranger{m}
		}
		return Open(ctx, m, Config{Host: strconv.Itoa(m.Rank() / 3)})
	})
	for rank, tr := range all {
		if got, want := tr.(*Transport).Nodes(), []int{0, 1, 1, 3, 3}; !slices.Equal(got, want) {
			t.Errorf("rank %d sees nodes %v, want %v", rank, got, want)
		}
		tr.Close()
	}
}

// register returns a shared buffer.
func register(t *testing.T, tr *Transport, n int) []byte {
	var mapper memory.Mapper
	t.Cleanup(func() { mapper.Close() })
	buf, err := mapper.Map(n)
	if err == nil {
		err = tr.Register(buf)
	}
	if err != nil {
		t.Fatal(err)
	}
	return buf
}

func TestRecallCallsOffAStoppedKernelWrite(t *testing.T) {
	a, b := openPair(t)
	frozen := exec.Command("sh", "-c", "while :; do :; done") // stands for b's process
	if err := frozen.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = frozen.Process.Kill(), frozen.Wait() }()
	a.peers[1].PID = int64(frozen.Process.Pid)
	buf := make([]byte, 64)
	loan, words := a.Lend(1, buf, transport.Writable), &b.peers[1]
	b.Borrow(0, loan)
	words.target.set(loan.Address, 1) // a Write, up to its system call
	words.borrowing.Or(writing | stoppable)
	var signalled atomic.Bool
	time.AfterFunc(copyPatience*3/2, func() {
		signalled.Store(true)
		_ = frozen.Process.Signal(syscall.SIGSTOP) // the test hangs without it
	})
	a.Recall(1, loan, buf)
	if !signalled.Load() {
		t.Error("gave up on a writer that was running")
	}
	if b.throughKernel(0, words.target, []byte{1}, true) || buf[0] != 0 {
		t.Error("wrote after the recall returned")
	}
}

func TestRecallEscapesStoppedStores(t *testing.T) {
	a, b := openPair(t)
	page := memory.PageBytes
	whole := register(t, a, 8*page)
	whole[0], whole[5*page+1] = 7, 7
	lent := whole[page : 5*page+1]
	loan := a.Lend(1, lent, transport.Writable)
	b.Borrow(0, loan)
	view := b.View(0, loan, 0, 4*page) // a Write, up to its first store
	b.peers[1].borrowing.Or(writing)
	a.Recall(1, loan, lent)
	copy(view, bytes.Repeat([]byte{1}, len(view)))
	if bytes.IndexByte(whole, 1) >= 0 || whole[0] != 7 || whole[5*page+1] != 7 {
		t.Error("late stores arrived, or bytes outside the loan were lost")
	}
	if err := b.Return(0); !errors.Is(err, transport.ErrTorn) {
		t.Errorf("Return gave %v, want ErrTorn", err)
	}
	if loan := a.Lend(1, whole, transport.Readable); b.View(0, loan, 0, 1) != nil {
		t.Error("a later loan shows the pages that were left behind")
	}
	a.Unregister(whole)
	next := register(t, a, 8*page)
	view[0] = 1
	if bytes.IndexByte(next, 1) >= 0 {
		t.Error("late stores reached the next buffer")
	}
}

func TestAViewOfAReleasedBufferCorruptsNothing(t *testing.T) {
	a, b := openPair(t)
	old := register(t, a, 1)
	view := b.View(0, a.Lend(0, old, transport.Lasting), 0, 1)
	a.Unregister(old)
	next := register(t, a, 1)
	view[0] = 1
	if next[0] != 0 {
		t.Error("a store through the view reached the next buffer")
	}
}

func TestSharedMemoryIsReusedAndZeroed(t *testing.T) {
	a, b := openPair(t)
	var held [][]byte
	for _, n := range []int{1, 5000, 70 << 20, 4096} { // the third needs a second window
		buf := register(t, a, n)
		buf[n-1] = 1
		if view := b.View(0, a.Lend(1, buf, transport.Readable), n-1, 1); view == nil || view[0] != 1 {
			t.Fatalf("the peer does not see a buffer of %d bytes", n)
		}
		held = append(held, buf)
	}
	for _, i := range []int{1, 3, 0, 2} {
		a.Unregister(held[i])
	}
	if buf := register(t, a, 1); len(a.heap.free) != 1 || buf[0] != 0 {
		t.Errorf("free ranges %v, first byte %d", a.heap.free, buf[0])
	}
}

func TestCloseLeavesNoDescriptor(t *testing.T) {
	count := func() int {
		for _, tr := range open(t, 3) {
			tr.Arm(make(chan struct{}, 1))
			tr.Close()
		}
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	if before, after := count(), count(); after > before {
		t.Errorf("descriptors grew from %d to %d", before, after)
	}
}
