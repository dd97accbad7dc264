package collectivetest

import (
	"context"
	"slices"
	"sync"
)

// control is a control plane in memory.
type control struct {
	mu      sync.Mutex
	dead    []bool
	pending map[string]*gathering
}

type gathering struct {
	members []int
	values  [][]byte
	done    chan struct{}
}

func newControl(n int) *control {
	return &control{dead: make([]bool, n), pending: map[string]*gathering{}}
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
	for key := range c.pending {
		c.decide(key)
	}
}

func (c *control) decide(key string) {
	g := c.pending[key]
	for i, rank := range g.members {
		if c.dead[rank] {
			g.values[i] = nil
		} else if g.values[i] == nil {
			return
		}
	}
	delete(c.pending, key)
	close(g.done)
}

// member is one rank's collective.Control.
type member struct {
	*control
	rank int
}

func (m member) Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error) {
	m.mu.Lock()
	if m.dead[m.rank] {
		m.mu.Unlock()
		return nil, ErrKilled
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
	g.values[slices.Index(g.members, m.rank)] = value
	m.decide(key)
	m.mu.Unlock()
	select {
	case <-g.done:
		return slices.Clone(g.values), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
