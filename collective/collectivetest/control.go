package collectivetest

import (
	"context"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/internal/endpoint"
)

// control is a control plane in memory.
type control struct {
	mu      sync.Mutex
	dead    []bool
	closing [][]byte // the value of each rank that is in Close
	pending map[string]*gathering
}

type gathering struct {
	members []int
	values  [][]byte
	done    chan struct{}
}

func newControl(n int) *control {
	return &control{dead: make([]bool, n), closing: make([][]byte, n), pending: map[string]*gathering{}}
}

func (c *control) isDead(rank int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dead[rank]
}

func (c *control) kill(rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dead[rank] = true
	c.decideAll()
}

func (c *control) decideAll() {
	for key := range c.pending {
		c.decide(key)
	}
}

func (c *control) decide(key string) {
	g := c.pending[key]
	for i, rank := range g.members {
		switch {
		case c.dead[rank]:
			g.values[i] = nil
		case g.values[i] != nil:
		case c.closing[rank] != nil:
			g.values[i] = c.closing[rank]
		default:
			return
		}
	}
	delete(c.pending, key)
	close(g.done)
}

// member is one rank's endpoint.Control.
type member struct {
	*control
	rank int
}

func (m member) Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error) {
	values, _, err := m.Meet(ctx, key, members, value, nil)
	return values, err
}

// Meet is Gather that takes its value back if ctx ends first. It settles no broken links.
func (m member) Meet(ctx context.Context, key string, members []int, value []byte, _ []int) (values [][]byte, withdrawn bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead[m.rank] {
		return nil, false, ErrKilled
	}
	g := m.pending[key]
	if g == nil {
		g = &gathering{members: members, done: make(chan struct{})}
		for rank := 0; members == nil && rank < len(m.dead); rank++ {
			g.members = append(g.members, rank)
		}
		g.values = make([][]byte, len(g.members))
		m.pending[key] = g
	}
	own := slices.Index(g.members, m.rank)
	g.values[own] = value
	if key == endpoint.CloseKey {
		m.closing[m.rank] = value
	}
	m.decideAll()
	m.mu.Unlock()
	select {
	case <-g.done:
	case <-ctx.Done():
	}
	m.mu.Lock()
	if m.pending[key] != g {
		return slices.Clone(g.values), false, nil
	}
	g.values[own] = nil
	return nil, true, context.Cause(ctx)
}
