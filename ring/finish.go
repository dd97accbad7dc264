package ring

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/device"
)

// finish blocks until the work queued on s is done, even when it returns an
// error. If s cannot be waited for, the whole device is; that is no error for a
// stream that was closed, whose work still runs.
func (p *Pool) finish(s device.Stream) error {
	err := s.Sync(context.Background())
	switch {
	case err == nil:
		return nil
	case errors.Is(err, device.ErrClosed):
		return p.dev.Sync()
	}
	return errors.Join(err, p.dev.Sync())
}
