package host_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func TestCapacityAndPoison(t *testing.T) {
	d := devicetest.Host(t, host.Config{Capacity: 3 * device.Granule, PinnedCapacity: 100})
	s, b := devicetest.Stream(t, d), devicetest.Alloc(t, d, device.Granule)
	r, err := d.Reserve(8 * device.Granule)
	devicetest.Check(t, err)
	if err := d.Back(r.Slice(0, 3*device.Granule)); !errors.Is(err, device.ErrOutOfMemory) {
		t.Errorf("backing past the capacity: %v", err)
	}
	backed := r.Slice(0, 2*device.Granule)
	devicetest.Check(t, errors.Join(d.Back(backed), s.Fill(backed, 0), s.Sync(t.Context()), d.Unback(backed), d.Back(backed)))
	for _, fresh := range []device.Buffer{b, backed} {
		if !bytes.Equal(devicetest.Get[byte](t, s, fresh), bytes.Repeat([]byte{host.Poison}, fresh.Len)) {
			t.Errorf("%v is not poisoned", fresh)
		}
	}
	want := device.OutOfMemoryError{Requested: 1, Capacity: 3 * device.Granule}
	_, err = d.Alloc(1)
	if got, ok := errors.AsType[*device.OutOfMemoryError](err); !ok || *got != want {
		t.Errorf("a full device: %v", err)
	}
	if _, err := d.AllocPinned(101); !errors.Is(err, device.ErrOutOfMemory) {
		t.Errorf("pinning past the capacity: %v", err)
	}
	devicetest.Check(t, errors.Join(d.Free(b), d.Unreserve(r)))
	if stats := d.Stats(); stats.DeviceBytes != 0 || stats.ReservedBytes != 0 || stats.PeakDeviceBytes != 3*device.Granule {
		t.Errorf("%+v", stats)
	}
}

func TestRangesMustBeAllocated(t *testing.T) {
	d := devicetest.Host(t, host.Config{})
	s, b, freed := devicetest.Stream(t, d), devicetest.Alloc(t, d, 100), devicetest.Alloc(t, d, 100)
	reserved, err := d.Reserve(device.Granule)
	theirs := devicetest.Alloc(t, devicetest.Host(t, host.Config{}), 8)
	devicetest.Check(t, errors.Join(err, d.Free(freed)))
	for name, bad := range map[string]device.Buffer{
		"too long": {Ptr: b.Ptr, Len: 101}, "negative": {Ptr: b.Ptr, Len: -1},
		"freed": freed, "unbacked": reserved, "another device's": theirs,
	} {
		if err := s.Fill(bad, 0); !errors.Is(err, device.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestATwinsPanicIsAPermanentFault(t *testing.T) {
	d := host.New(host.Config{})
	s, b := devicetest.Stream(t, d), devicetest.Alloc(t, d, 8)
	stray := &device.Kernel{Name: "stray", Twin: func(c *device.Call) { c.At(b, device.Write) }}
	devicetest.Check(t, s.Launch(stray, one, device.In(b)))
	if err := s.Sync(t.Context()); !errors.Is(err, device.ErrFault) || !strings.Contains(err.Error(), "stray") {
		t.Errorf("Sync: %v", err)
	}
	if _, err := d.Alloc(1); !errors.Is(err, device.ErrFault) {
		t.Errorf("Alloc: %v", err)
	}
	devicetest.Check(t, d.Free(b))
	if err := d.Close(); !errors.Is(err, device.ErrFault) {
		t.Errorf("Close: %v", err)
	}
}

func TestWorkIsAsynchronousAndWaitsCanEnd(t *testing.T) {
	d := devicetest.Host(t, host.Config{})
	a, b, e := devicetest.Stream(t, d), devicetest.Stream(t, d), devicetest.Event(t, d, device.Plain)
	open := make(chan struct{})
	gate := &device.Kernel{Name: "gate", Twin: func(*device.Call) { <-open }}
	devicetest.Check(t, errors.Join(a.Launch(gate, one), a.Record(e), b.Wait(e)))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := b.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Sync behind a gate: %v", err)
	}
	if done, err := e.Done(); done || err != nil {
		t.Errorf("Done behind a gate: %v, %v", done, err)
	}
	close(open)
	devicetest.Check(t, b.Sync(t.Context()))
}

func TestSlowCopies(t *testing.T) {
	d := devicetest.Host(t, host.Config{CopyBytesPerSecond: 1000})
	began := time.Now()
	devicetest.Put(t, d, devicetest.Stream(t, d), make([]byte, 30))
	if took := time.Since(began); took < 25*time.Millisecond {
		t.Errorf("30 bytes at 1000 a second took %v", took)
	}
}

func TestHandlesOfAnotherProcessAreUnsupported(t *testing.T) {
	d := devicetest.Host(t, host.Config{})
	h, err := d.Export(devicetest.Alloc(t, d, 8))
	devicetest.Check(t, err)
	h[0]++ // a handle begins with its process
	if _, err := d.Import(h); !errors.Is(err, device.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLaunchAndSync(b *testing.B) {
	for _, ranges := range []int{4, 100_000} {
		b.Run(fmt.Sprint("ranges=", ranges), func(b *testing.B) {
			d := devicetest.Host(b, host.Config{})
			s, memory := devicetest.Stream(b, d), devicetest.Alloc(b, d, 16*ranges)
			args := make([]device.Arg, ranges)
			for i := range args {
				args[i] = device.Indirect(memory.Slice(16*i, 8), device.Write)
			}
			b.ReportAllocs()
			for b.Loop() {
				devicetest.Check(b, s.Launch(idle, one, args...))
				devicetest.Check(b, s.Sync(b.Context()))
			}
		})
	}
}
