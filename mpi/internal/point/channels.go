package point

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// A partitioned send pairs with a receive for good, in the order of their _init calls. Each pair has
// a channel: a private tag of its own, which the sender announces.

const (
	// announcementTag and the channels above it are far from the tags with which programs make communicators.
	announcementTag = 0x5a5a5a5a
	channels        = 1 << 24
)

var lastChannel atomic.Uint32

func (t *transfer) sendPrivate(data layout.Region, tag int) engine.Request {
	if t.route.Peer == engine.NoRank {
		return engine.Request{}
	}
	return t.comm.Engine.SendPrivate(data, t.route.Peer, tag)
}

func (t *transfer) irecvPrivate(tag int) engine.Request {
	return t.comm.Engine.IrecvPrivate(t.data, t.route.Peer, tag, nil)
}

// newChannel returns that of a new send, and starts to announce it.
func newChannel(t *transfer) (int, engine.Request) {
	channel := announcementTag + 1 + int(lastChannel.Add(1)%channels)
	announcement := binary.LittleEndian.AppendUint64(nil, uint64(t.route.Tag)<<32|uint64(channel))
	return channel, t.sendPrivate(layout.Plain(announcement), announcementTag)
}

// turn is a receive's place among those from one sender with one tag.
type turn struct {
	*announcements
	tag, n int
}

// nextTurn returns that of a new receive.
func nextTurn(t *transfer) turn {
	senders.Lock()
	defer senders.Unlock()
	byRank := sendersOn(t.comm)
	if byRank[t.route.Peer] == nil {
		byRank[t.route.Peer] = &announcements{
			Cond: sync.NewCond(new(sync.Mutex)), comm: t.comm.Engine, sender: t.route.Peer, channels: map[int][]int{}, receives: map[int]int{},
		}
	}
	a := byRank[t.route.Peer]
	n := a.receives[t.route.Tag]
	a.receives[t.route.Tag]++
	return turn{a, t.route.Tag, n}
}

// announcements has those from one sender on one communicator, by the program's tag.
type announcements struct {
	*sync.Cond
	comm   *engine.Comm
	sender int

	next    engine.Request // the receive of the next one, or zero
	word    [8]byte
	awaited bool  // a goroutine waits for next
	err     error // of an earlier one

	channels map[int][]int
	receives map[int]int // that the program has made; only its threads count them
}

var senders = struct {
	core.Mutex
	of map[*core.Comm]map[int]*announcements
}{of: map[*core.Comm]map[int]*announcements{}}

// sendersOn returns those of a communicator, which are forgotten with it. It needs the lock.
func sendersOn(c *core.Comm) map[int]*announcements {
	if senders.of[c] == nil {
		senders.of[c] = map[int]*announcements{}
		release := c.OnRelease
		c.OnRelease = func() {
			senders.Lock()
			delete(senders.of, c)
			senders.Unlock()
			release()
		}
	}
	return senders.of[c]
}

func (t turn) announced() bool { return t.n < len(t.channels[t.tag]) }

// tryChannel returns the receive's channel if its announcement has come. If not, awaitChannel must follow.
func (t turn) tryChannel() (channel int, known bool) {
	t.L.Lock()
	defer t.L.Unlock()
	for !t.announced() && !t.awaited && t.err == nil {
		_, done, err := t.post().Test()
		if !done {
			break
		}
		t.take(err)
	}
	if !t.announced() {
		return 0, false
	}
	return t.channels[t.tag][t.n], true
}

// awaitChannel waits for the announcement. Those that come first are for other receives.
func (t turn) awaitChannel() (int, error) {
	t.L.Lock()
	defer t.L.Unlock()
	for !t.announced() {
		switch {
		case t.err != nil:
			return 0, t.err
		case t.awaited:
			t.Wait()
		default:
			t.awaitNext()
		}
	}
	return t.channels[t.tag][t.n], nil
}

// awaitNext releases the lock meanwhile.
func (a *announcements) awaitNext() {
	next := a.post()
	a.awaited = true
	a.L.Unlock()
	_, err := next.Wait(core.Forever)
	a.L.Lock()
	a.awaited = false
	a.take(err)
	a.Broadcast()
}

func (a *announcements) post() engine.Request {
	if a.next == (engine.Request{}) {
		a.next = a.comm.IrecvPrivate(layout.Plain(a.word[:]), a.sender, announcementTag, nil)
	}
	return a.next
}

// take records the outcome of next.
func (a *announcements) take(err error) {
	a.next, a.err = engine.Request{}, err
	if err == nil {
		word := binary.LittleEndian.Uint64(a.word[:])
		a.channels[int(word>>32)] = append(a.channels[int(word>>32)], int(uint32(word)))
	}
}
