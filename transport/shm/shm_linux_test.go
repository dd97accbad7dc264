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

func TestLoans(t *testing.T) {
	a, b := openPair(t)
	shared, err := a.Alloc(100_000)
	if err != nil {
		t.Fatal(err)
	}
	for name, buf := range map[string][]byte{"private": make([]byte, 100_000), "shared": shared} {
		copy(buf[7:], "lent")
		loan, got := a.Lend(1, buf), make([]byte, 4)
		if !b.Borrow(0, loan) {
			t.Fatalf("%s: a fresh loan is void", name)
		}
		if !b.Read(0, loan, 7, got) && name == "private" {
			t.Log("the kernel refuses copies between processes")
			continue
		}
		if !b.Write(0, loan, 50_000, bytes.Repeat([]byte{9}, 50_000)) || b.Return(0) != nil {
			t.Errorf("%s: could not write", name)
		}
		if string(got) != "lent" || buf[49_999] != 0 || buf[50_000] != 9 || buf[99_999] != 9 {
			t.Errorf("%s: read %q, or wrote elsewhere", name, got)
		}
		if a.Recall(1); b.Borrow(0, loan) {
			t.Errorf("%s: borrowed a recalled loan", name)
		}
	}
}

func TestRecallOutlastsAStoppedReader(t *testing.T) {
	a, b := openPair(t)
	loan := a.Lend(1, make([]byte, 64))
	b.Borrow(0, loan)
	a.Recall(1)
	if b.Write(0, loan, 0, []byte{1}) {
		t.Error("wrote after the recall returned")
	}
	if err := b.Return(0); !errors.Is(err, transport.ErrTorn) {
		t.Errorf("Return gave %v, want ErrTorn", err)
	}
}

func TestRecallCallsOffAStoppedWriter(t *testing.T) {
	a, b := openPair(t)
	frozen := exec.Command("sleep", "600") // stands for b's process
	if err := frozen.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = frozen.Process.Kill(), frozen.Wait() }()
	a.desks[1].PID = int64(frozen.Process.Pid)
	buf := make([]byte, 64)
	loan, desk := a.Lend(1, buf), &b.desks[1]
	b.Borrow(0, loan)
	desk.target.set(loan.Address, 1) // a Write, up to its system call
	desk.borrowing.Or(writing | stoppable)
	var signalled atomic.Bool
	time.AfterFunc(readPatience*3/2, func() {
		signalled.Store(true)
		_ = frozen.Process.Signal(syscall.SIGSTOP) // the test hangs without it
	})
	if a.Recall(1); !signalled.Load() {
		t.Error("gave up on a writer that was running")
	}
	if b.throughKernel(0, desk.target, []byte{1}, true) || buf[0] != 0 {
		t.Error("wrote after the recall returned")
	}
}

func TestSharedBuffersAreReusedAndZeroed(t *testing.T) {
	a, _ := openPair(t)
	var held [][]byte
	for _, n := range []int{1, 5000, 70 << 20, 4096} { // the third needs a second window
		buf, err := a.Alloc(n)
		if err != nil || len(buf) != n || !a.Mapped(buf[n-1:]) {
			t.Fatalf("Alloc(%d): %d bytes, %v", n, len(buf), err)
		}
		buf[0], held = 1, append(held, buf)
	}
	for _, i := range []int{1, 3, 0, 2} {
		if !a.Release(held[i]) || a.Release(held[i]) {
			t.Errorf("buffer %d was not released exactly once", i)
		}
	}
	held[0][0] = 1
	if buf, _ := a.Alloc(1); len(a.heap.free) != 1 || buf[0] != 0 {
		t.Errorf("free ranges %v, first byte %d", a.heap.free, buf[0])
	}
	if _, err := a.Alloc(regionBytes - 1<<30); err == nil {
		t.Error("allocated a terabyte")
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
