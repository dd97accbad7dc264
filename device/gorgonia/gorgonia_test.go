//go:build gorgonia

package gorgonia_test

import (
	"errors"
	"fmt"
	"log"
	"testing"

	"gorgonia.org/cu"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/gorgonia"
	"github.com/rankwire/rankwire/device/host"
)

func Example() {
	d, err := cuda.Open(0)
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	b, err1 := d.Alloc(3)
	s, err2 := d.NewStream()
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	result := make([]byte, 3)
	err = errors.Join(
		gorgonia.Queue(s, func(s cu.Stream) error { return cu.MemsetD8Async(gorgonia.Pointer(b), 7, 3, s) }),
		s.Download(result, b))
	fmt.Println(result, err)
	// Output: [7 7 7] <nil>
}

func TestItsMemoryAndStreamsWorkHere(t *testing.T) {
	d := devicetest.CUDA(t).(*cuda.Device)
	devicetest.Check(t, d.Do(func() error {
		current, err1 := cu.CurrentContext()
		p, err2 := cu.MemAlloc(4)
		theirs, err3 := cu.MakeStream(cu.NonBlocking)
		devicetest.Check(t, errors.Join(err1, err2, err3))
		if current != gorgonia.Context(d) {
			t.Errorf("the current context is %v, not %v", current, gorgonia.Context(d))
		}
		s, err := gorgonia.Stream(d, theirs)
		devicetest.Check(t, err)
		b := gorgonia.Buffer(p, 4)
		devicetest.Check(t, errors.Join(cu.MemsetD8Async(p, 'a', 4, theirs), s.Fill(b.Slice(1, 2), 'b')))
		if got := string(devicetest.Get[byte](t, s, b)); got != "abba" {
			t.Errorf("got %q", got)
		}
		return errors.Join(s.Close(), theirs.Destroy(), cu.MemFree(p))
	}))
}

func TestTheHostDeviceIsRefused(t *testing.T) {
	s := devicetest.Stream(t, devicetest.Host(t, host.Config{}))
	if err := gorgonia.Queue(s, func(cu.Stream) error { return nil }); !errors.Is(err, device.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
