package devicewire_test

import (
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

func TestStagedConforms(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		wiretest.Run(t, wiretest.Fixture{
			Driver: devicewire.Staged{PieceBytes: 10_000},
			Device: func(int) (device.Device, error) { return open(), nil },
		})
	})
}
