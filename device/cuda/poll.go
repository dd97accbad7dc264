package cuda

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
)

// spinFor is how long a wait polls without sleeping. The shortest sleep costs
// about 100 µs, which past this point adds under a twentieth.
const spinFor = 2 * time.Millisecond

// drain waits for the work queued so far. The driver calls a stream done only
// when it is empty, which one that others keep feeding may never be.
func (s *stream) drain(ctx context.Context) error {
	if done, err := s.Done(); done || err != nil {
		return err
	}
	mark, err := s.device.takeMark()
	if err != nil {
		return err
	}
	defer s.device.returnMark(mark)
	if err := s.Record(mark); errors.Is(err, device.ErrClosed) {
		return poll(ctx, s) // nothing more can be queued
	} else if err != nil {
		return err
	}
	return poll(ctx, mark)
}

func (d *Device) takeMark() (device.Event, error) {
	d.mu.Lock()
	last := len(d.marks) - 1
	if last < 0 {
		d.mu.Unlock()
		return d.NewEvent(device.Plain)
	}
	defer d.mu.Unlock()
	mark := d.marks[last]
	d.marks = d.marks[:last]
	return mark, nil
}

func (d *Device) returnMark(mark device.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.marks = append(d.marks, mark)
}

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
