package nccl

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
)

// disguised is a device that claims to be a GPU with the given UUID.
type disguised struct {
	device.Device
	uuid string
}

func (d disguised) Info() device.Info {
	info := d.Device.Info()
	info.Kind, info.UUID = device.CUDA, d.uuid
	return info
}

func mentions(err error, texts ...string) error {
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("wanted an error that mentions %q, but it is: %v", text, fmt.Sprint(err))
		}
	}
	return nil
}

func TestRanksThatCannotUseNCCLSayWhy(t *testing.T) {
	t.Setenv("NCCL_HOSTID", "")
	t.Setenv("NCCL_MULTI_RANK_GPU_ENABLE", "")
	missing := filepath.Join(t.TempDir(), "libnccl.so.2")
	for reason, open := range map[string]func(rank int) device.Device{
		"needs a GPU":                      func(int) device.Device { return host.New(host.Config{}) },
		"ranks 0 and 1 share GPU GPU-same": func(int) device.Device { return disguised{host.New(host.Config{}), "GPU-same"} },
		"only 1048576 bytes":               func(r int) device.Device { return disguised{host.New(host.Config{Capacity: 1 << 20}), fmt.Sprint(r)} },
		missing:                            func(r int) device.Device { return disguised{host.New(host.Config{}), fmt.Sprint(r)} },
	} {
		collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
			dev := open(c.Rank())
			_, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{Driver{Library: missing}}})
			return errors.Join(mentions(err, "no usable wire", "not nccl", reason), dev.Close())
		})
	}
}
