package cuda

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// spinFor is how long a wait polls without sleeping. The shortest sleep costs
// about 100 µs, which past this point adds under a twentieth.
const spinFor = 2 * time.Millisecond

// poll waits for work by asking, because the driver's own waits cannot be ended.
func poll(ctx context.Context, work interface{ Done() (bool, error) }) error {
	for start := time.Now(); ; {
		if done, err := work.Done(); done || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		waited := time.Since(start)
		if waited < spinFor {
			runtime.Gosched()
			continue
		}
		// time.Sleep takes a millisecond in an idle process. An interrupted sleep is harmless.
		nap := unix.NsecToTimeval(int64(min(waited/128, time.Millisecond)))
		_, _ = unix.Select(0, nil, nil, nil, &nap)
	}
}
