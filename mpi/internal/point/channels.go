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

// newChannel returns that of a new send, and starts to announce it.
func newChannel(t *transfer) (int, engine.Request) {
	channel := announcementTag + 1 + int(lastChannel.Add(1)%channels)
	announcement := binary.LittleEndian.AppendUint64(nil, uint64(t.route.Tag)<<32|uint64(channel))
	return channel, t.sendPrivate(layout.Plain(announcement), announcementTag)
}

// nextChannel gives a new receive its turn, and returns the function that waits for its channel.
func nextChannel(t *transfer) func() (int, error) {
	senders.Lock()
	defer senders.Unlock()
	byRank := sendersOn(t.comm)
	if byRank[t.route.Peer] == nil {
		byRank[t.route.Peer] = &announcements{Cond: sync.NewCond(new(sync.Mutex)), channels: map[int][]int{}, receives: map[int]int{}}
	}
	a := byRank[t.route.Peer]
	n := a.receives[t.route.Tag]
	a.receives[t.route.Tag]++
	return sync.OnceValues(func() (int, error) { return a.channel(t, n) })
}

// announcements has those from one sender on one communicator, by the program's tag.
type announcements struct {
	*sync.Cond
	reading  bool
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

// channel waits until the sender has announced its n-th send with a tag.
func (a *announcements) channel(t *transfer, n int) (int, error) {
	a.L.Lock()
	defer a.L.Unlock()
	for len(a.channels[t.route.Tag]) <= n {
		if a.reading {
			a.Wait()
		} else if err := a.read(t); err != nil {
			return 0, err
		}
	}
	return a.channels[t.route.Tag][n], nil
}

// read takes the next one, which may be for another receive. It releases the lock meanwhile.
func (a *announcements) read(t *transfer) error {
	a.reading = true
	a.L.Unlock()
	data, err := t.comm.Engine.RecvPrivate(core.Forever, t.route.Peer, announcementTag)
	a.L.Lock()
	a.reading = false
	a.Broadcast()
	if err == nil {
		word := binary.LittleEndian.Uint64(data)
		a.channels[int(word>>32)] = append(a.channels[int(word>>32)], int(uint32(word)))
	}
	return err
}
