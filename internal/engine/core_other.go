//go:build !linux

package engine

import "time"

// yieldCore lets another process run.
func yieldCore() { time.Sleep(time.Microsecond) }

func leaveCore()        {}
func takeSeat(_, _ int) {}
