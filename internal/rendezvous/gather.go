package rendezvous

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

const (
	// openingKey starts the keys of the gathers by which transports open.
	openingKey = "open/"

	// closingKey is the key of the gather in which ranks wait for each other to close.
	closingKey = "close"
)

// closedValue stands in a gather for a member that has closed, and so never will give.
var closedValue = []byte{1}

// A gather collects one value from each of its members. Its result is decided
// once, and kept until no member can ask for it again.
type gather struct {
	id       string
	key      string
	members  []int
	values   map[int][]byte
	requests map[int]uint64 // the request of each member that may ask again
	bytes    int
	waited   time.Duration
	next     int      // members before this one have given or are dead
	broken   [][2]int // links that members have found broken
	deciding bool     // settle is running
	result   *message
}

// gatherID tells apart gathers that have one key and different members.
func gatherID(key string, members []int) string {
	if members == nil {
		return key
	}
	var list []byte
	for _, rank := range members {
		list = binary.AppendVarint(list, int64(rank))
	}
	return fmt.Sprintf("%s/%x", key, sha256.Sum256(list))
}

func (c *Coordinator) give(rank int, request uint64, m *give) {
	r := &c.ranks[rank]
	if r.failure != nil || c.announced.Over || checkMembers(m.Members, rank, len(c.ranks)) != nil {
		c.tell(toInstance(r.instance), &message{State: &c.announced})
		return
	}
	id := gatherID(m.Key, m.Members)
	g := c.gathers[id]
	if slices.Contains(r.withdrawn, request) || m.Withdraw && (g == nil || g.result == nil) {
		c.withdraw(rank, request, g)
		return
	}
	if g == nil {
		g = &gather{id: id, key: m.Key, members: m.Members, values: map[int][]byte{}, requests: map[int]uint64{}}
		for rank := 0; m.Members == nil && rank < len(c.ranks); rank++ {
			g.members = append(g.members, rank)
		}
		c.gathers[id] = g
	}
	if _, holds := g.requests[rank]; !holds {
		r.gathers = append(r.gathers, g)
	}
	g.requests[rank] = max(request, g.requests[rank])
	if g.result != nil {
		c.tell(toInstance(r.instance), g.result)
		return
	}
	if g.values[rank] == nil {
		g.values[rank] = m.Value
		g.bytes += len(m.Value)
		if g.bytes > maxMessage {
			c.fail(Failure{Rank: NoRank, Kind: Errored, Code: 1,
				Cause: fmt.Sprintf("the values of meeting %q exceed the limit of %d bytes together", m.Key, maxMessage)})
			return
		}
		for _, peer := range m.Unreachable {
			if peer != rank && slices.Contains(g.members, peer) {
				g.broken = append(g.broken, [2]int{rank, peer})
			}
		}
		c.settle(g)
		if m.Key == closingKey {
			r.closing = request
			c.settleAll()
		}
	}
}

// withdraw takes a rank's value out of a gather that is not decided, and confirms that.
func (c *Coordinator) withdraw(rank int, request uint64, g *gather) {
	r := &c.ranks[rank]
	if !slices.Contains(r.withdrawn, request) {
		r.withdrawn = append(r.withdrawn, request)
	}
	if g != nil && g.requests[rank] == request {
		g.bytes -= len(g.values[rank])
		g.next = 0
		delete(g.values, rank)
		r.gathers = slices.DeleteFunc(r.gathers, func(held *gather) bool { return held == g })
		c.drop(g, rank)
	}
	c.tell(toInstance(r.instance), &message{Request: request})
}

// closed reports whether the rank waits in Close, and has no earlier request under way.
func (r *rankState) closed() bool { return r.closing != 0 && r.floor >= r.closing }

func checkMembers(members []int, self, size int) error {
	if members != nil && (!slices.Contains(members, self) || slices.Min(members) < 0 || slices.Max(members) >= size) {
		return fmt.Errorf("the members %v must include rank %d and be below %d", members, self, size)
	}
	return nil
}

func (c *Coordinator) settleAll() {
	for _, g := range c.gathers {
		c.settle(g)
	}
}

// settle publishes the result once every member has given a value, closed or died.
func (c *Coordinator) settle(g *gather) {
	if g.result != nil || g.deciding {
		return
	}
	for ; g.next < len(g.members); g.next++ {
		rank := g.members[g.next]
		if r := &c.ranks[rank]; g.values[rank] == nil && r.failure == nil && !r.closed() {
			return
		}
	}
	g.deciding = true // each failure below settles all gathers
	c.resolveLinks(g.broken)
	if c.announced.Over {
		return
	}
	values := make([][]byte, len(g.members))
	for i, rank := range g.members {
		switch {
		case c.ranks[rank].failure != nil:
		case g.values[rank] == nil:
			values[i] = closedValue
		default:
			values[i] = g.values[rank]
		}
	}
	// The state goes along, so that whoever sees a gap also knows its cause.
	g.result, g.values = &message{Result: &result{ID: g.id, Values: values}, State: &c.announced}, nil
	if len(g.members) == len(c.ranks) {
		c.tell(toAll, g.result)
		return
	}
	for rank := range g.requests {
		c.tell(toInstance(c.ranks[rank].instance), g.result)
	}
}

// awaits reports whether a rank is blocked in the gather.
func (c *Coordinator) awaits(rank int, g *gather) bool {
	r := &c.ranks[rank]
	request, gave := g.requests[rank]
	return g.result == nil && gave && request >= r.floor && r.active()
}

// call describes the wait of the members that have given.
func (g *gather) call(mpi bool) activity.Call {
	op := "Agree, Shrink or Meet"
	if g.key == closingKey {
		op = activity.CloseName(mpi)
	} else if strings.HasPrefix(g.key, openingKey) {
		op = "Join"
	}
	return activity.Call{Op: op, Collective: true, Members: g.members, Waited: g.waited}
}

// release forgets the results that a rank can no longer ask for.
func (c *Coordinator) release(rank int) {
	r := &c.ranks[rank]
	r.gathers = slices.DeleteFunc(r.gathers, func(g *gather) bool {
		if g.result == nil || g.requests[rank] >= r.floor && r.failure == nil {
			return false
		}
		c.drop(g, rank)
		return true
	})
	r.withdrawn = slices.DeleteFunc(r.withdrawn, func(request uint64) bool { return request < r.floor })
}

// drop removes a rank's claim on a gather, and the gather with the last claim.
func (c *Coordinator) drop(g *gather, rank int) {
	delete(g.requests, rank)
	if len(g.requests) == 0 {
		delete(c.gathers, g.id)
	}
}
