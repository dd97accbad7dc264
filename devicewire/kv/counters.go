package kv

import (
	"errors"
	"time"
)

// Counters is what one rank's engine has done so far, and what it holds now.
// Package metrics exports them to Prometheus.
type Counters struct {
	Sent, Received Traffic

	Links       int   // that can carry bytes now
	LinksOpened int64 // so far
	LinksLost   int64 // to a death, a broken network, Close or Disconnect

	StagingBudget int   // as in Config
	StagingInUse  int   // the bytes that links hold now
	StagingWaits  int64 // times that a link had to wait for staging
}

// Traffic counts the requests of one direction that this rank has started.
type Traffic struct {
	Open      int
	Succeeded int64
	// The requests that failed, by cause: ErrCanceled, ErrExpired, ErrPeerLost, and
	// any other.
	Canceled, Expired, PeerLost, Failed int64

	Bytes int64         // copied from or to the cache
	Time  time.Duration // from start to end, summed over the requests that succeeded
}

// Counters returns the engine's counters.
func (e *Engine) Counters() Counters {
	e.mu.Lock()
	c := e.counters
	e.mu.Unlock()
	c.Sent.Bytes, c.Received.Bytes = e.moved[sending].Load(), e.moved[receiving].Load()
	c.Links = int(c.LinksOpened - c.LinksLost)
	c.StagingBudget = e.config.StagingBytes
	c.StagingInUse, c.StagingWaits = e.staging.usage()
	return c
}

func (c *Counters) traffic(d direction) *Traffic {
	if d == sending {
		return &c.Sent
	}
	return &c.Received
}

// end counts a request that has ended.
func (t *Traffic) end(err error, took time.Duration) {
	t.Open--
	switch {
	case err == nil:
		t.Succeeded++
		t.Time += took
	case errors.Is(err, ErrCanceled):
		t.Canceled++
	case errors.Is(err, ErrExpired):
		t.Expired++
	case errors.Is(err, ErrPeerLost):
		t.PeerLost++
	default:
		t.Failed++
	}
}
