package devicetest_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func TestConformance(t *testing.T) { devicetest.Each(t, devicetest.Run) }

func TestFaultyConformsUntilArmed(t *testing.T) {
	devicetest.Run(t, func() device.Device { return devicetest.NewFaulty(host.New(host.Config{UUID: "one"})) })
}

// job copies a value through the device, and releases all that it acquired.
func job(t *testing.T, d device.Device) (err error) {
	b, err := d.Alloc(1)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Sync(), d.Free(b)) }()
	s, err := d.NewStream()
	if err != nil {
		return err
	}
	defer s.Close()
	return errors.Join(s.Fill(b, 1), s.Download(make([]byte, 1), b), s.Sync(t.Context()))
}

func TestFaultyFailsEachOperationOnce(t *testing.T) {
	inner := devicetest.Host(t, host.Config{})
	d := devicetest.NewFaulty(inner)
	for n := 1; n <= 6; n++ {
		d.FailAt(n)
		err := job(t, d)
		if want := n <= 5; errors.Is(err, devicetest.ErrInjected) != want || d.Fired() != want {
			t.Errorf("operation %d: %v, fired %v", n, err, d.Fired())
		}
		if errors.Is(err, device.ErrOutOfMemory) != (n == 1) {
			t.Errorf("operation %d: %v", n, err)
		}
		if stats := inner.Stats(); stats.DeviceBytes != 0 || stats.Streams != 0 {
			t.Errorf("operation %d left %+v", n, stats)
		}
	}
	d.FailAt(2, "Fill")
	if err := job(t, d); err != nil || d.Count() != 1 {
		t.Errorf("counted %d fills: %v", d.Count(), err)
	}
}

// Dropping a wait proves that it is needed.
func ExampleFaulty_DropAt() {
	d := devicetest.NewFaulty(host.New(host.Config{}))
	defer d.Close()
	b, _ := d.Alloc(8)
	first, _ := d.NewStream()
	second, _ := d.NewStream()
	filled, _ := d.NewEvent(device.Plain)

	d.DropAt(1, "Wait")
	err := errors.Join(first.Fill(b, 1), first.Record(filled), second.Wait(filled), second.Fill(b, 2))
	fmt.Println(errors.Is(err, device.ErrHazard))
	// Output: true
}
