package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// withinMemory runs body, and ends it with advice if it comes close to taking
// room bytes. Going past them would end in the runtime's stack dump, or in a kill
// without a word. A room of 0 is no limit.
func withinMemory(ctx context.Context, room int64, body func(context.Context) error) error {
	// A large sum is nearly all of the heap and has no pointers. Collecting early costs
	// little, and keeps garbage from growing as large as the sum. The ballast, which is
	// never touched, spares a small heap the many collections that this would mean.
	ballast := make([]byte, cmp.Or(min(ballastBytes, room/32), ballastBytes))
	defer runtime.KeepAlive(ballast)
	debug.SetGCPercent(10)
	if room == 0 {
		return body(ctx)
	}
	full := fmt.Errorf("out of memory: a rank has about %s, and needs more; raise --min-abs-coeff, set a budget such as --max-memory %s, or use more hosts",
		roughBytes(room), roughBytes(room/2))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done := make(chan struct{})
	defer close(done)
	go watchMemory(done, room, func() { cancel(full) }, func() {
		fmt.Fprintln(os.Stderr, full)
		os.Exit(1)
	})
	err := body(ctx)
	if err != nil && context.Cause(ctx) == full { //nolint:errorlint // the cause itself
		return full
	}
	return err
}

const ballastBytes = 64 << 20

// roughBytes rounds a size so that the ranks of a host print the same text.
func roughBytes(n int64) string {
	unit := int64(1 << 20)
	for unit*8 <= n {
		unit *= 2
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(n/unit*unit)), " ", "")
}

// watchMemory calls warn when the runtime has mapped most of room, and stop if it
// then goes on to map nearly all.
func watchMemory(done <-chan struct{}, room int64, warn, stop func()) {
	const fastestGrowth = 8 << 30 // bytes a second
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for {
		metrics.Read(sample)
		left := room - int64(sample[0].Value.Uint64())
		if left < room/8 {
			warn()
		}
		if left < room/32 {
			stop()
		}
		select {
		case <-done:
			return
		case <-time.After(max(time.Millisecond, time.Duration(float64(left-room/8)/fastestGrowth*float64(time.Second)))):
		}
	}
}
