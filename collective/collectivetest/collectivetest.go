// Package collectivetest runs ranks as goroutines, with no launcher, broker or
// socket. It is for testing packages that build on [collective.Comm]; tests of
// whole programs use package ranktest.
//
// [Run] runs one body on every rank. For more control make a [World], which can
// change each rank's configuration, kill a rank, and return an expected failure.
package collectivetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// Body is what each rank runs.
type Body func(ctx context.Context, c *collective.Comm) error

// Run runs body on n ranks and closes them. The first error fails the test and
// ends the other ranks' calls.
func Run(t testing.TB, n int, body Body) {
	t.Helper()
	NewWorld(t, n, nil).Run(body)
}

// World is the ranks of one job.
type World struct {
	// Endpoints has each rank's.
	Endpoints []*Endpoint

	t       testing.TB
	control *control
	killing sync.Mutex // so that all ranks learn of deaths in one order
}

// Endpoint is one rank's end of the job.
type Endpoint struct {
	*endpoint.Endpoint
	world *collective.Comm
}

// World returns the Comm of all ranks.
func (e *Endpoint) World() *collective.Comm { return e.world }

// NewWorld wires n ranks together in memory. Adjust, if not nil, may change each
// rank's configuration first.
func NewWorld(t testing.TB, n int, adjust func(*endpoint.Config)) *World {
	t.Helper()
	w := &World{t: t, control: newControl(n)}
	hosts := make([]string, n)
	for rank := range hosts {
		hosts[rank] = "localhost"
	}
	for rank, link := range inproc.New(n) {
		cfg := endpoint.Config{Control: member{w.control, rank}, Config: engine.Config{
			Rank: rank, Hosts: hosts, Routes: make([]transport.Transport, n), Nodes: make([]int, n), Crowded: n > runtime.GOMAXPROCS(0),
		}}
		for peer := range cfg.Routes {
			if peer != rank {
				cfg.Routes[peer] = link
			}
		}
		if adjust != nil {
			adjust(&cfg)
		}
		e, err := endpoint.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		w.Endpoints = append(w.Endpoints, &Endpoint{e, collective.World(e)})
	}
	return w
}

// ErrKilled is the error of a killed rank's calls, and the cause that others see.
var ErrKilled = errors.New("killed by the test")

// Kill fails a rank's calls and tells the others that it is dead. What its body
// then returns is ignored.
func (w *World) Kill(rank int) {
	w.killing.Lock()
	defer w.killing.Unlock()
	w.control.kill(rank)
	w.Endpoints[rank].Abort(ErrKilled)
	for _, e := range w.Endpoints {
		e.RankFailed(rank, ErrKilled)
	}
}

// Run runs body on every rank and closes them, as the function [Run] does.
func (w *World) Run(body Body) {
	w.t.Helper()
	if err := w.Try(body); err != nil {
		w.t.Fatal(err)
	}
}

// Try is Run that returns the first error.
func (w *World) Try(body Body) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var ranks sync.WaitGroup
	for rank, e := range w.Endpoints {
		fail := func(err error) {
			if err != nil && !w.control.isDead(rank) {
				cancel(fmt.Errorf("rank %d: %w", rank, err))
				for _, e := range w.Endpoints {
					e.Abort(context.Cause(ctx))
				}
			}
		}
		ranks.Go(func() {
			err := errors.New("its goroutine exited")
			defer func() {
				fail(err)
				fail(e.Close(ctx))
			}()
			err = body(ctx, e.World())
		})
	}
	ranks.Wait()
	return context.Cause(ctx)
}
