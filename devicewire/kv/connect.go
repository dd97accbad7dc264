package kv

import (
	"context"
	"errors"
	"fmt"
)

// ConnectTo makes this rank's links for sending to a group, which is given as in
// [Request.Peer]. It waits for the group to start, until ctx ends. A request does
// the same by itself; ConnectTo spares the first one the delay, and reports
// layouts that do not fit. It is not collective, and the peer makes no call.
func (e *Engine) ConnectTo(ctx context.Context, peer string) error {
	return e.connect(ctx, peer, sending)
}

// ConnectFrom is [Engine.ConnectTo] for receiving from a group.
func (e *Engine) ConnectFrom(ctx context.Context, peer string) error {
	return e.connect(ctx, peer, receiving)
}

func (e *Engine) connect(ctx context.Context, address string, d direction) error {
	paths, err := e.startPaths(ctx, address, d)
	for i := 0; i < len(paths) && err == nil; i++ {
		select {
		case <-paths[i].settled:
			err = e.pathErr(paths[i])
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("kv: connecting with %q: %w", address, err)
	}
	return nil
}

func (e *Engine) pathErr(p *path) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := p.problem(); f != nil {
		return fmt.Errorf("%v: %w", f.Place, f.err())
	}
	return nil
}

// startPaths returns the paths of all choices with a group.
func (e *Engine) startPaths(ctx context.Context, address string, d direction) ([]*path, error) {
	var paths []*path
	result := make(chan error, 1)
	found := func(p *peer, f *failure) {
		for choice := 0; f == nil && choice < len(p.choices[d]); choice++ {
			var made *path
			made, f = p.path(d, choice)
			paths = append(paths, made)
		}
		if f != nil {
			result <- f.err()
		} else {
			result <- p.problems[d]
		}
	}
	e.mu.Lock()
	err := e.checkAddress(address)
	if err == nil {
		e.withPeer(ctx, address, -1, found)
	}
	e.mu.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case err := <-result:
		return paths, err
	case <-ctx.Done():
		return nil, fmt.Errorf("no such group answers: %w", context.Cause(ctx))
	}
}

var errDisconnected = errors.New("disconnected")

// Disconnect breaks this rank's links with a group of another job, and fails the
// open requests that need them with ErrPeerLost, at both ends. It does not block.
// A later request connects again. Links that a peer's death or Close ends need no
// call.
func (e *Engine) Disconnect(peer string) {
	name, _ := splitAddress(peer)
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.peers[name]; p != nil && !p.local && p.matches(peer) {
		p.disconnect(errDisconnected)
	}
}
