//go:build !linux

package wait

import "time"

// yieldCore lets another process run.
func yieldCore() { time.Sleep(time.Microsecond) }

func leaveCore()          {}
func moveToCore(_, _ int) {}
