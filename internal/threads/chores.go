package threads

import (
	"sync/atomic"
	"time"
)

var chores atomic.Int64

// CountChore ends a stretch of the library's own copying. Goroutines that had to wait for it
// would gain nothing from spare threads, which only slow the copying down.
func CountChore(began time.Time) { chores.Add(int64(time.Since(began))) }

// Chores is the sum of those stretches.
func Chores() time.Duration { return time.Duration(chores.Load()) }
