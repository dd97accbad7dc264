// Package shm links the ranks of one host through shared memory.
//
// The ranks share one memfd, which has no name and vanishes with the last of
// them. It holds a queue for each pair that talks, and each rank's shared
// buffers. Large messages skip the queues: the receiver copies them straight
// from the sender's memory, as a [transport.Direct].
//
// Ranks share memory if they can really open the same file, whatever their
// hostnames say. A rank that cannot, as on macOS, is a node of its own.
package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/mailbox"
)

// Config describes a rank's host.
type Config struct {
	// Host divides one machine into pretend hosts: only ranks with equal values
	// try to share.
	Host string
}

// Transport is one rank's links to the ranks of its node.
type Transport struct {
	mailbox.Mailbox
	segment *segment
	heap    heap
	peers   []peer // by index in the node
	loans   uint64 // how many it has made
	me      int
	nodes   []int
	reason  error
	nonce   *[nonceBytes]byte // peers read it to learn whether the kernel lets them

	bell    mailbox.Bell
	armed   chan struct{}
	stopped chan struct{}
	closing atomic.Bool
}

var (
	_ transport.Direct  = (*Transport)(nil)
	_ transport.Sleeper = (*Transport)(nil)
)

const (
	nonceBytes = 26
	cardLimit  = 4096
)

// card is what a rank tells the others of its process and its file.
type card struct {
	Kernel  string `msgpack:"k"`
	Problem string `msgpack:"e"` // why it has no file to offer
	PID     int64  `msgpack:"p"`
	FD      int64  `msgpack:"f"`
	Nonce   string `msgpack:"n"`
	Address uint64 `msgpack:"a"` // of the nonce
}

// Open is collective. Each rank offers a file and takes that of the lowest rank
// that it can reach; those who took the same one are a node.
func Open(ctx context.Context, m transport.Meeting, cfg Config) (*Transport, error) {
	t := &Transport{nonce: new([nonceBytes]byte)}
	copy(t.nonce[:], rand.Text())
	mine := card{PID: int64(os.Getpid()), Nonce: string(t.nonce[:]), Address: uint64(uintptr(unsafe.Pointer(t.nonce)))}
	own, kernel, err := createFile(mine.Nonce, fileBytes(m.Size()))
	t.reason, mine.Kernel = err, kernel+cfg.Host
	if err == nil {
		mine.FD = int64(own.Fd())
	} else {
		mine.Problem = err.Error()
	}
	file, owner := own, int64(m.Rank())
	defer func() {
		for _, f := range []*os.File{own, file} {
			if t.segment == nil || t.segment.file != f {
				f.Close()
			}
		}
	}()

	cards, err := share(ctx, m, "shm-cards", mine)
	if err != nil {
		return nil, err
	}
	for rank, c := range cards[:m.Rank()] {
		if own == nil || c.Kernel != mine.Kernel {
			continue
		}
		if c.Problem != "" {
			t.reason = fmt.Errorf("rank %d has none: %s", rank, c.Problem)
			continue
		}
		theirs, err := openFile(c)
		if err == nil {
			file, owner = theirs, int64(rank)
			break
		}
		t.reason = fmt.Errorf("open the shared memory of rank %d: %w", rank, err)
	}
	owners, err := share(ctx, m, "shm-nodes", owner)
	if err != nil {
		return nil, err
	}
	var members []int
	for rank, o := range owners {
		t.nodes = append(t.nodes, int(o))
		if rank == m.Rank() {
			t.me = len(members)
		}
		if o == owner {
			members = append(members, rank)
		}
	}
	if len(members) > 1 {
		if err := t.attach(file, members, cards); err != nil {
			return nil, err
		}
	} else {
		t.Mailbox = mailbox.Empty()
	}
	return t, nil
}

func share[T any](ctx context.Context, m transport.Meeting, round string, mine T) ([]T, error) {
	data, err := codec.Marshal(mine)
	if err != nil {
		return nil, err
	}
	all, err := m.Allgather(ctx, round, data)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(all))
	for rank := range all {
		if values[rank], err = codec.Unmarshal[T](all[rank], cardLimit); err != nil {
			return nil, fmt.Errorf("shm: the card of rank %d: %w", rank, err)
		}
	}
	return values, nil
}

func (t *Transport) attach(file *os.File, members []int, cards []card) error {
	s, err := mapSegment(file, len(members))
	if err != nil {
		return fmt.Errorf("shm: map the queues of %d ranks: %w", len(members), err)
	}
	t.segment = s
	t.Mailbox = mailbox.New(s, s.geometry, members, t.me, len(cards))
	t.heap = newHeap(file, t.me, len(members))
	t.peers = make([]peer, len(members))
	for i, rank := range members {
		t.peers[i] = peer{loanWords: s.loanWords(i), card: cards[rank]}
	}
	admitSiblings()
	return nil
}

// Name returns "shm".
func (*Transport) Name() string { return "shm" }

// Traits implements [transport.Described]. A message that fits its queue is faster through
// it than through the kernel: the reader copies one piece while the writer copies the next.
func (t *Transport) Traits() transport.Traits {
	traits := transport.MemoryTraits()
	if t.segment != nil {
		traits.EagerLimit = max(traits.EagerLimit, int(t.segment.geometry.Bulk))
	}
	return traits
}

// Nodes returns a number for each rank. Ranks with equal numbers share memory,
// and only those may be named to this transport.
func (t *Transport) Nodes() []int { return t.nodes }

// Reason says why this rank does not share memory with the first rank of its
// machine, if something failed.
func (t *Transport) Reason() error { return t.reason }

// Arm implements [transport.Transport].
func (t *Transport) Arm(bell chan<- struct{}) {
	if t.segment == nil {
		return
	}
	if t.armed == nil {
		t.armed, t.stopped = make(chan struct{}, 1), make(chan struct{})
		go t.listen()
	}
	t.bell.Set(bell)
	t.Announce(mailbox.Listener)
	select {
	case t.armed <- struct{}{}:
	default:
	}
}

// listen turns a peer's futex wake into a ring. After a Disarm it may stay in the
// futex, where it already is when the rank next arms.
func (t *Transport) listen() {
	defer close(t.stopped)
	for range t.armed {
		for t.Sleeping.Load() == mailbox.Listener && !t.closing.Load() {
			futexWait(t.Sleeping, mailbox.Listener)
		}
		t.bell.Ring()
	}
}

// ArmSleep implements [transport.Sleeper].
func (t *Transport) ArmSleep() { t.Announce(mailbox.Caller) }

// Sleep implements [transport.Sleeper].
func (t *Transport) Sleep(limit time.Duration) {
	futexWaitBriefly(t.Sleeping, mailbox.Caller, limit)
}

// Close implements [transport.Transport]. Shared buffers end with it.
func (t *Transport) Close() error {
	if t.segment == nil || t.closing.Swap(true) {
		return nil
	}
	if t.armed != nil {
		close(t.armed)
		t.Sleeping.Store(0)
		futexWake(t.Sleeping, mailbox.Listener)
		<-t.stopped
	}
	return errors.Join(t.heap.close(), t.segment.close())
}
