package kv_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/kv"
)

// Whichever device call fails, on either rank, nothing hangs or leaks, and a
// request that reports success has its bytes.
func TestDeviceFailures(t *testing.T) {
	t.Parallel()
	for victim := range 2 {
		for nth, fired := 1, true; fired && !t.Failed(); nth++ {
			if testing.Short() {
				nth += 6
			}
			devices := []*host.Device{host.New(host.Config{}), host.New(host.Config{})}
			faulty := devicetest.NewFaulty(devices[victim])
			var before []host.Stats
			t.Run(fmt.Sprint(victim, "-", nth), func(t *testing.T) {
				handOffWithFault(t, devices, func(rank int, cfg *kv.Config) {
					before = append(before, devices[rank].Stats())
					cfg.StagingBytes = 4096
					if rank == victim {
						cfg.Device = faulty
						faulty.FailAt(nth)
					}
				})
			})
			fired = faulty.Fired()
			for rank, d := range devices {
				was, is := before[rank], d.Stats()
				if is.DeviceBytes != was.DeviceBytes || is.PinnedBytes != was.PinnedBytes || is.Streams != was.Streams || is.Events != was.Events {
					t.Errorf("call %d of rank %d failed: rank %d went from %+v to %+v", nth, victim, rank, was, is)
				}
				if err := d.Close(); err != nil {
					t.Errorf("call %d of rank %d failed: %v", nth, victim, err)
				}
			}
		}
	}
}

func handOffWithFault(t *testing.T, devices []*host.Device, config func(int, *kv.Config)) {
	prefill, decode := shapes(1, 1, 1)
	f, errs := tryFleet(t, setup{prefill: prefill, decode: decode, config: config, device: func() device.Device {
		d := devices[0]
		devices = devices[1:]
		return d
	}})
	if (errs[0] == nil) != (errs[1] == nil) {
		t.Fatalf("Open gave %v", errs)
	}
	if errs[0] != nil {
		return
	}
	from, to := f.prefill[0].fill("r", 20), f.decode[0].take("r", 20)
	to.Checksum = true
	sent, received := f.prefill[0].Send(f.prefill[0].stream, from), f.decode[0].Receive(f.decode[0].stream, to)
	for _, transfer := range []*kv.Transfer{sent, received} {
		if err := wait(transfer); errors.Is(err, kv.ErrExpired) || err != nil && !errors.As(err, new(*kv.RequestError)) {
			t.Fatalf("the request hung: %v", err)
		}
	}
	if wait(received) == nil {
		f.verify()
	}
	for _, n := range []node{f.prefill[0], f.decode[0]} {
		if err := n.Close(t.Context()); err != nil && !errors.Is(err, devicetest.ErrInjected) {
			t.Error(err)
		}
	}
}
