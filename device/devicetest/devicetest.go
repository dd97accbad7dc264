// Package devicetest helps to test devices and the code that uses them.
//
// [Each] runs a test on the host device and, where there is one, on a GPU.
// [Faulty] makes the Nth operation of a device fail. [Run] is the conformance
// suite that every implementation of [device.Device] passes.
package devicetest

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
)

// RequireGPU is the environment variable that, when it is not empty, makes a
// missing GPU fail a test instead of skipping it.
const RequireGPU = "RANKWIRE_REQUIRE_GPU"

// Each runs test as the subtests "host" and "cuda"; the second is skipped
// without a GPU. Each call of open returns a new device as [Host] and [CUDA]
// do. Call it once per rank: the devices of a subtest have one UUID.
func Each(t *testing.T, test func(t *testing.T, open func() device.Device)) {
	t.Helper()
	t.Run(string(device.Host), func(t *testing.T) {
		test(t, func() device.Device { return Host(t, host.Config{UUID: "HOST-" + t.Name()}) })
	})
	t.Run(string(device.CUDA), func(t *testing.T) {
		CUDA(t) // skips on the test's own goroutine, which open may not run on
		test(t, func() device.Device { return CUDA(t) })
	})
}

// Host returns a host device that is closed when the test ends. A hazard or a
// fault on it fails the test.
func Host(tb testing.TB, config host.Config) *host.Device {
	d := host.New(config)
	closeAtEnd(tb, d)
	return d
}

// CUDA returns the first GPU, closed when the test ends. Without one it skips
// the test, or fails it if [RequireGPU] is set.
func CUDA(tb testing.TB) device.Device {
	tb.Helper()
	d, err := cuda.Open(0)
	if errors.Is(err, device.ErrUnavailable) && os.Getenv(RequireGPU) == "" {
		tb.Skip(err)
	}
	Check(tb, err)
	holdContext()
	closeAtEnd(tb, d)
	return d
}

// holdContext keeps the GPU's context alive between tests, since making one
// takes a large part of a second.
var holdContext = sync.OnceFunc(func() { _, _ = cuda.Open(0) })

func closeAtEnd(tb testing.TB, d device.Device) {
	tb.Cleanup(func() {
		if err := d.Close(); err != nil {
			tb.Errorf("closing the %s device: %v", d.Info().Kind, err)
		}
	})
}

// Check ends the test if err is not nil.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Stream returns a new stream, or ends the test.
func Stream(tb testing.TB, d device.Device) device.Stream {
	tb.Helper()
	s, err := d.NewStream()
	Check(tb, err)
	return s
}

// Event returns a new event, or ends the test.
func Event(tb testing.TB, d device.Device, kind device.EventKind) device.Event {
	tb.Helper()
	e, err := d.NewEvent(kind)
	Check(tb, err)
	return e
}

// Alloc returns n bytes of device memory, or ends the test.
func Alloc(tb testing.TB, d device.Device, n int) device.Buffer {
	tb.Helper()
	b, err := d.Alloc(n)
	Check(tb, err)
	return b
}

// Put returns new device memory that holds values once the call returns.
func Put[T any](tb testing.TB, d device.Device, s device.Stream, values []T) device.Buffer {
	tb.Helper()
	p := device.Bytes(values)
	b := Alloc(tb, d, len(p))
	Check(tb, s.Upload(b, p))
	Check(tb, s.Sync(context.Background()))
	return b
}

// Get returns what b holds after the work queued on s.
func Get[T any](tb testing.TB, s device.Stream, b device.Buffer) []T {
	tb.Helper()
	p := device.Bytes(make([]uint64, (b.Len+7)/8))[:b.Len]
	Check(tb, s.Download(p, b))
	return device.View[T](p)
}
