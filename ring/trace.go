package ring

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire/device"
)

// A Copy is one block on its way into a slot, or back to the host.
type Copy struct {
	Ring      string
	Block     int
	Bytes     int
	WriteBack bool
}

func (c Copy) String() string {
	if c.WriteBack {
		return fmt.Sprintf("%s: write back block %d", c.Ring, c.Block)
	}
	return fmt.Sprintf("%s: copy block %d", c.Ring, c.Block)
}

// trace reports to the hook when the device starts and ends the work that is
// queued on s between this call and the call of queued. Tracing never fails a copy:
// one that cannot be followed is left out.
func (t *transfer) trace(s device.Stream, c Copy) (queued func()) {
	if t.pool.cfg.Trace == nil {
		return func() {}
	}
	marks := make(chan device.Event, 2)
	mark := func() {
		e, err := t.pool.dev.NewEvent(device.Plain)
		if err == nil && s.Record(e) != nil {
			_ = e.Close()
			e = nil
		}
		marks <- e
	}
	reached := func() bool {
		e := <-marks
		if e == nil {
			return false
		}
		defer e.Close()
		return e.Sync(context.Background()) == nil
	}
	mark()
	t.tracers.Go(func() {
		if reached() {
			defer t.pool.cfg.Trace(c)()
		}
		reached()
	})
	return mark
}
