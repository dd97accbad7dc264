package kv

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// A path is the routes on which this rank sends, or receives, one request.
type path struct {
	direction direction
	routes    []kvplan.Route
	links     []*link        // as routes
	edges     []*kvplan.Edge // as routes, once the path is ready

	// Guarded by the engine's mutex.
	ready   bool          // its links are connected, and its edges resolved
	failure *failure      // why it never will be
	settled chan struct{} // closed when one of the two is set; nil with Config.Paths
}

func newPath(d direction, own []kvplan.Route, linkWith func(rank int) *link) *path {
	p := &path{direction: d, routes: own}
	for _, r := range own {
		p.links = append(p.links, linkWith(endOf(r, d.reverse())))
	}
	return p
}

// endOf returns the rank that sends, or receives, on a route.
func endOf(r kvplan.Route, d direction) int {
	if d == sending {
		return r.From
	}
	return r.To
}

// ownRoutes returns the routes on which a rank sends, or receives.
func ownRoutes(routes []kvplan.Route, d direction, rank int) []kvplan.Route {
	var own []kvplan.Route
	for _, r := range routes {
		if endOf(r, d) == rank {
			own = append(own, r)
		}
	}
	return own
}

// checkRoutes returns what is wrong with the ranks of some routes, as a noun phrase.
func checkRoutes(routes []kvplan.Route, senders, receivers int) error {
	if len(routes) == 0 {
		return errors.New("no routes")
	}
	joined := map[[2]int]bool{}
	for _, r := range routes {
		if r.From < 0 || r.From >= senders || r.To < 0 || r.To >= receivers {
			return fmt.Errorf("a route from rank %d of %d to rank %d of %d", r.From, senders, r.To, receivers)
		}
		if joined[[2]int{r.From, r.To}] {
			return fmt.Errorf("two routes from rank %d to rank %d", r.From, r.To)
		}
		joined[[2]int{r.From, r.To}] = true
	}
	return nil
}

// resolve builds the edges. The links are connected, so their contracts are known.
func (p *path) resolve(own kvplan.Contract) error {
	for i, r := range p.routes {
		var ends [directions]kvplan.Contract
		ends[p.direction], ends[p.direction.reverse()] = own, p.links[i].contract
		edge, err := kvplan.NewEdge(ends[sending], ends[receiving], r)
		if err != nil {
			return fmt.Errorf("the route from rank %d to rank %d: %w", r.From, r.To, err)
		}
		p.edges = append(p.edges, edge)
	}
	return kvplan.Disjoint(p.edges...)
}

// problem returns why the path cannot carry a request, or nil. The mutex is held.
func (p *path) problem() *failure {
	for _, l := range p.links {
		if l.lost != nil {
			return l.lost
		}
	}
	return p.failure
}

// preparePath waits for a path's links, resolves it, and lets its requests go on.
func (e *Engine) preparePath(p *path) {
	var f *failure
	for _, l := range p.links {
		<-l.opened
		e.mu.Lock()
		f = l.lost
		e.mu.Unlock()
		if f != nil {
			break
		}
	}
	if f == nil {
		if err := p.resolve(e.config.Contract); err != nil {
			f = e.self.failure(err)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	p.ready, p.failure = f == nil, f
	close(p.settled)
	for _, t := range e.open {
		if t.path == p {
			t.proceed()
		}
	}
}

// Siblings are the ranks that receive a request together, and so decide its outcome.
type siblings struct {
	links []*link // by position among them; nil for this rank
	self  int
}

// siblings links this rank with the others of some ranks of the communicator.
func (o *opening) siblings(ranks []int, as func(position int) place) siblings {
	s := siblings{make([]*link, len(ranks)), slices.Index(ranks, o.comm.Rank())}
	for i, rank := range ranks {
		if i != s.self {
			s.links[i] = o.link(rank, as(i), siblingKind)
		}
	}
	return s
}
