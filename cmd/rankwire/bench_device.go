package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/internal/bench"
)

// deviceFlags move a benchmark's buffers to a device.
type deviceFlags struct{ kind, wire string }

func (d *deviceFlags) add(set *pflag.FlagSet) {
	set.StringVar(&d.kind, "device", "", "time device buffers on this `kind` of device: cuda or host")
	set.StringVar(&d.wire, "wire", "auto", "the `wire` between devices: auto, ipc, nccl or staged")
}

// check refuses what a device cannot do. Named says whether the user chose o.Ops.
func (d *deviceFlags) check(o *bench.Options, named bool) error {
	d.kind = strings.ToLower(d.kind)
	switch {
	case d.kind == "" && d.wire != "auto":
		return errors.New("--wire needs --device")
	case d.kind == "":
		return nil
	case d.kind != string(device.CUDA) && d.kind != string(device.Host):
		return fmt.Errorf("--device %q: want cuda or host", d.kind)
	case o.Rewrite:
		return errors.New("--rewrite does not apply to --device")
	case named && slices.Contains(o.Ops, "barrier"):
		return errors.New("a device has no barrier")
	}
	o.Ops = slices.DeleteFunc(o.Ops, func(op string) bool { return op == "barrier" })
	_, err := wires.Config(d.wire)
	return err
}

// run is [bench.Run], on a device if the flags name one. It writes the lines that a [bench.Table] reads.
func (d *deviceFlags) run(ctx context.Context, r *rankwire.Rank, o bench.Options, out io.Writer) error {
	report := func(result bench.Result) { fmt.Fprintln(out, result) }
	if d.kind == "" {
		fmt.Fprintln(out, bench.PathPrefix+transportsOf(r))
		return bench.Run(ctx, r.World, o, report)
	}
	cfg, err := wires.Config(d.wire)
	if err != nil {
		return err
	}
	var dev device.Device
	if d.kind == string(device.CUDA) {
		dev, cfg.DeviceErr = cuda.Open(r.Device)
	} else {
		dev = host.New(host.Config{})
	}
	o.Group, err = devicewire.Open(ctx, r.World, dev, cfg)
	if err != nil {
		return err
	}
	if r.World.Rank() == 0 {
		fmt.Fprintln(os.Stderr, "wire", o.Group.Choice())
	}
	fmt.Fprintf(out, "%sthe %s wire\n", bench.PathPrefix, o.Group.Choice().Wire)
	if err := bench.Run(ctx, r.World, o, report); err != nil {
		return err
	}
	return errors.Join(o.Group.Close(ctx), dev.Close())
}
