package kv

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/pairs"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// Open starts an engine on this rank's cache. It is collective over c, and a bad
// Config on any rank fails it on all. The engine does not use c afterwards. The
// buffers stay the caller's, and must stay where they are until Close; the engine
// touches only the blocks of open requests.
//
// The groups of c are linked with each other at once. Groups of other jobs are
// linked when a request first names them.
func Open(ctx context.Context, c *collective.Comm, cfg Config) (*Engine, error) {
	e := &Engine{
		config: cfg, self: place{c.Rank(), cfg.Name, c.Host(c.Rank())}, staging: &staging{},
		open: map[requestKey]*Transfer{}, links: map[*link]bool{}, peers: map[string]*peer{},
	}
	e.idle.L = &e.mu
	e.life, e.kill = context.WithCancelCause(context.Background())
	o := opening{Engine: e, comm: c, byRank: map[int][]*link{}}
	if err := o.run(ctx); err != nil {
		o.undo(ctx, err)
		return nil, fmt.Errorf("kv: %w", err)
	}
	for _, links := range o.byRank {
		for _, l := range links {
			e.running.Go(l.serve)
		}
	}
	if e.remote != nil {
		e.remote.announce()
	}
	return e, nil
}

// An opening is the state of a call of Open.
type opening struct {
	*Engine
	comm   *collective.Comm
	byRank map[int][]*link // the links within comm, by the rank at their other end
}

// An entry is what the other ranks learn of a rank's Config.
type entry struct {
	Name     string       `msgpack:"name"`
	Instance string       `msgpack:"instance"` // the group takes its first rank's
	Started  int64        `msgpack:"started"`
	Shape    kvplan.Shape `msgpack:"shape"`
	Paths    []byte       `msgpack:"paths"` // a digest
}

func (o *opening) run(ctx context.Context) error {
	cfg := &o.config
	paths, err := json.Marshal(cfg.Paths)
	if err := collective.ShareError(ctx, o.comm, cmp.Or(err, cfg.check(), o.checkPaths())); err != nil {
		return err
	}
	digest := sha256.Sum256(paths)
	entries, err := collective.AllgatherValue(ctx, o.comm, entry{cfg.Name, rand.Text()[:12], time.Now().UnixNano(), cfg.Shape, digest[:]})
	if err != nil {
		return err
	}
	steps := []func() error{
		func() error { return o.prepare(entries) },
		func() error { return o.connect(ctx) },
		o.resolvePaths,
		func() error { return o.dialServer(ctx) },
		func() error { return o.listen(ctx) },
	}
	for _, step := range steps {
		if err := collective.ShareError(ctx, o.comm, step()); err != nil {
			return err
		}
	}
	return nil
}

// prepare works out this rank's links, and reserves its staging.
func (o *opening) prepare(entries []entry) error {
	cfg := &o.config
	named := slices.ContainsFunc(entries, func(e entry) bool { return e.Name != "" })
	if !named && len(cfg.Paths) == 0 {
		return argumentf("there is neither a Name nor Paths")
	}
	for rank, e := range entries {
		if !slices.Equal(e.Paths, entries[0].Paths) && (!named || len(cfg.Paths) > 0) {
			return fmt.Errorf("%w: ranks 0 and %d have different paths", collective.ErrMismatch, rank)
		}
	}
	if cfg.Name == "" {
		o.planPaths()
	} else if err := o.planGroups(entries); err != nil {
		return err
	}
	if err := cfg.checkBuffers(); err != nil {
		return err
	}
	cfg.Contract = cloneContract(cfg.Contract)
	for _, g := range cfg.Contract.Groups {
		o.claimed = append(o.claimed, make([]bool, g.Pages))
	}
	channels := 0
	for l := range o.links {
		if !l.sibling {
			channels++
		}
	}
	return o.staging.open(cfg, channels)
}

// link returns the link of some kind with a rank of the communicator, which
// errors call by its group and its rank there.
func (o *opening) link(rank int, as place, kind linkKind) *link {
	if i := slices.IndexFunc(o.byRank[rank], func(l *link) bool { return l.linkKind == kind }); i >= 0 {
		return o.byRank[rank][i]
	}
	as.Host = o.comm.Host(rank)
	l := o.newLink(as, kind)
	o.byRank[rank] = append(o.byRank[rank], l)
	return l
}

// connect opens the links. All ranks take their pairs in one order, so none waits
// in a cycle.
func (o *opening) connect(ctx context.Context) error {
	ranks := slices.Sorted(maps.Keys(o.byRank))
	comms, err := pairs.Split(ctx, o.comm, ranks)
	if err != nil {
		return err
	}
	var first error
	for _, rank := range ranks {
		// Both ends take the sibling link first, and then the lower rank's sending one.
		order := []linkKind{siblingKind, {direction: sending}, {direction: receiving}}
		if rank < o.comm.Rank() {
			slices.Reverse(order[1:])
		}
		slices.SortFunc(o.byRank[rank], func(a, b *link) int { return slices.Index(order, a.linkKind) - slices.Index(order, b.linkKind) })
		for _, l := range o.byRank[rank] {
			first = cmp.Or(first, l.open(ctx, comms[rank]))
		}
		comms[rank].Free()
	}
	return first
}

// undo releases what a failed Open has made.
func (o *opening) undo(ctx context.Context, cause error) {
	if o.remote != nil {
		o.remote.close()
	}
	// Another job may have begun to link with a rank that was listening.
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.kill(cause)
	o.running.Wait()
	// Errors here only follow from cause.
	for _, rank := range slices.Sorted(maps.Keys(o.byRank)) {
		for _, l := range o.byRank[rank] {
			l.abort(cause)
			_ = l.free(ctx)
		}
	}
	_ = o.staging.close()
}
