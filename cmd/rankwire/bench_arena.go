package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/internal/arenatrace"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

func newBenchArenaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "arena --trace FILE",
		Short: "Replay a trace of allocations through the arena",
		Long: `Arena replays a trace and prints the peaks of live and reserved bytes, and what
keeping them close has cost. It exits with 1 if the arena runs out of memory.

A trace is text, plain or gzipped: "a ID BYTES" allocates and "f ID" frees.`,
		Example: `  rankwire bench arena --trace train.trace.gz
  rankwire bench arena --trace train.trace.gz --capacity 10000000000 --json
  rankwire bench arena --trace train.trace.gz --device cuda`,
		Args: cobra.NoArgs,
	}
	var cfg arena.Config
	flags := cmd.Flags()
	flags.SortFlags = false
	path := flags.String("trace", "", "`file` to replay; - is standard input")
	flags.IntVar(&cfg.Budget, "capacity", 0, "device memory in `bytes` (default: no limit, or all of a real device)")
	kind := flags.String("device", "ledger", "`kind` of device: ledger, which only keeps accounts, host or cuda")
	held := flags.Bool("held", false, "hold every block for its whole life, so that nothing can move")
	flags.Float64Var(&cfg.Slack, "slack", 0, "`fraction` by which reserved bytes may exceed peak live bytes (default 0.03)")
	flags.BoolVar(&cfg.WholePages, "whole-pages", false, "make each page one allocation, not a range of addresses")
	asJSON := flags.Bool("json", false, "print one JSON object")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" || cfg.Budget < 0 || !(cfg.Slack >= 0) {
			return exitError{errors.New("bench arena needs --trace FILE, and --capacity and --slack must not be negative"), 2}
		}
		trace, err := readTrace(*path, cmd.InOrStdin())
		if err != nil {
			return exitError{err, 2}
		}
		dev, err := openReplayDevice(*kind, cfg.Budget)
		if err != nil {
			return exitError{err, 2}
		}
		res, err := arenatrace.Replay(cmd.Context(), trace, dev, cfg, *held)
		if err := errors.Join(err, dev.Close()); err != nil {
			return fmt.Errorf("%s: %w", *path, err)
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(res)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), replayTable, res.Events, res.Seconds, res.PeakLive, res.PeakReserved, res.Ratio(),
			res.BytesRelocated, res.Copies, res.BytesBacked, res.DriverCalls)
		return err
	}
	return cmd
}

const replayTable = `events         %14d in %.4f s
peak live      %14d bytes
peak reserved  %14d bytes, %.3f times peak live
relocated      %14d bytes in %d copies
backed         %14d bytes
driver calls   %14d
`

func readTrace(path string, in io.Reader) (*arenatrace.Trace, error) {
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		in = f
	}
	trace, err := arenatrace.Parse(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trace, nil
}

func openReplayDevice(kind string, capacity int) (device.Device, error) {
	switch kind {
	case "ledger":
		return ledger.New(cmp.Or(capacity, 4*arenatrace.MaxBytes)), nil
	case string(device.Host):
		return host.New(host.Config{Capacity: capacity}), nil
	case string(device.CUDA):
		return cuda.Open(0)
	}
	return nil, fmt.Errorf("--device %q: want ledger, host or cuda", kind)
}
