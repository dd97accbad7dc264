package devicetest

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/device"
)

// Run checks a device against the contract of [device.Device]. Each call of
// open returns a new device with the same UUID and at least 256 MiB free, which
// Run closes.
func Run(t *testing.T, open func() device.Device) {
	for _, c := range []struct {
		name string
		test func(*fixture)
	}{
		{"Identity", testIdentity},
		{"Alloc", testAlloc},
		{"Granules", testGranules},
		{"Chunks", testChunks},
		{"Copies", testCopies},
		{"BadCopies", testBadCopies},
		{"Share", testShare},
		{"ShareEvent", testShareEvent},
		{"Events", testEvents},
		{"SyncOfABusyStream", testSyncOfABusyStream},
		{"Timing", testTiming},
		{"Kernels", testKernels},
		{"BadLaunches", testBadLaunches},
		{"Foreign", testForeign},
		{"Graph", testGraph},
		{"GraphOfTwoStreams", testGraphOfTwoStreams},
		{"BadCaptures", testBadCaptures},
		{"Goroutines", testGoroutines},
		{"Closed", testClosed},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := &fixture{T: t, ctx: t.Context()}
			f.open = func() device.Device {
				d := open()
				closeAtEnd(t, d)
				return d
			}
			f.d = f.open()
			f.s = Stream(t, f.d)
			c.test(f)
		})
	}
}

type fixture struct {
	*testing.T
	ctx  context.Context
	open func() device.Device
	d    device.Device
	s    device.Stream
}

// ok checks the results of calls, which Go makes in the order written.
func (f *fixture) ok(errs ...error) {
	f.Helper()
	Check(f, errors.Join(errs...))
}

func (f *fixture) refused(what string, err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func (f *fixture) holds(b device.Buffer, want []byte) {
	f.Helper()
	if !bytes.Equal(Get[byte](f, f.s, b), want) {
		f.Errorf("%v does not hold the expected bytes", b)
	}
}

func (f *fixture) pinned(n int) []byte {
	f.Helper()
	p, err := f.d.AllocPinned(n)
	f.ok(err)
	return p
}

func (f *fixture) reserve(granules int) device.Buffer {
	f.Helper()
	b, err := f.d.Reserve(granules * device.Granule)
	f.ok(err)
	return b
}

func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(p) // never fails
	return p
}

func second[T any](_ T, err error) error { return err }
