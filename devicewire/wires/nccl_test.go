//go:build gpu

// These tests need NCCL and one GPU, or stand-ins for both.

package wires_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/nccl"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

// asOwnHost opens the first GPU, and has NCCL take each rank for another host.
// It then accepts ranks that share the GPU, and connects them over loopback.
func asOwnHost(rank int) (device.Device, error) {
	err := errors.Join(os.Setenv("NCCL_HOSTID", fmt.Sprint("rankwire-test-", rank)), os.Setenv("NCCL_SOCKET_IFNAME", "lo"),
		os.Setenv("NCCL_IB_DISABLE", "1"), os.Setenv("NCCL_RAS_ENABLE", "0"))
	if err != nil {
		return nil, err
	}
	return firstGPU(rank)
}

func TestNCCLConformsOnOneGPU(t *testing.T) {
	devicetest.CUDA(t)
	wiretest.Run(t, wiretest.Fixture{Driver: nccl.Driver{}, Device: asOwnHost, Launch: inProcesses(), Ranks: []int{2, 4}})
}

func TestNCCLOutlivesAKilledPeer(t *testing.T) {
	devicetest.CUDA(t)
	testKilledPeer(t, 4, nccl.Driver{}, asOwnHost)
}

func TestRanksOnOneGPUChooseIPC(t *testing.T) {
	devicetest.CUDA(t)
	inProcesses()(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev, err := firstGPU(c.Rank())
		if err != nil {
			return err
		}
		g, err := wires.Open(ctx, c, dev, "auto")
		if err != nil {
			return err
		}
		if g.Choice().Wire != "ipc" {
			return fmt.Errorf("the choice is %v", g.Choice())
		}
		return errors.Join(g.Close(ctx), dev.Close())
	})
}
