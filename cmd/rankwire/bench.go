package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/internal/bench"
)

// benchFlags are the flags that both the launcher and the ranks of a benchmark read.
type benchFlags struct {
	set        *pflag.FlagSet
	ops, sizes string
	seconds    float64
	options    bench.Options
	device     deviceFlags
}

func addBenchFlags(cmd *cobra.Command) *benchFlags {
	b := &benchFlags{set: pflag.NewFlagSet("bench", pflag.ContinueOnError)}
	b.set.SortFlags = false
	b.set.StringVarP(&b.ops, "ops", "o", "", "`operations` to time (default "+strings.Join(bench.Ops(), ",")+")")
	b.set.StringVarP(&b.sizes, "sizes", "s", "8,1K,64K,1M,16M", "`sizes` of one rank's send buffer, in bytes")
	b.set.Float64VarP(&b.seconds, "time", "t", 0.3, "`seconds` to spend on each operation and size")
	b.set.BoolVarP(&b.options.Rewrite, "rewrite", "w", false, "rewrite the send buffer before each call; prefer it from 64K up")
	b.set.BoolVarP(&b.options.Shared, "shared", "m", false, "use shared buffers, or registered ones on a device")
	b.device.add(b.set)
	cmd.Flags().AddFlagSet(b.set)
	return b
}

func (b *benchFlags) parse() (o bench.Options, err error) {
	o, o.Ops = b.options, bench.Ops()
	if b.ops != "" {
		o.Ops = strings.Split(strings.ToLower(strings.ReplaceAll(b.ops, " ", "")), ",")
	}
	for _, op := range o.Ops {
		if !slices.Contains(bench.Ops(), op) {
			return o, fmt.Errorf("operation %q: want one of %s", op, strings.Join(bench.Ops(), ", "))
		}
	}
	for text := range strings.SplitSeq(b.sizes, ",") {
		size, err := bench.ParseSize(text)
		if err != nil {
			return o, err
		}
		o.Sizes = append(o.Sizes, size)
	}
	if !(b.seconds > 0 && b.seconds < math.MaxInt32) {
		return o, fmt.Errorf("--time %v: want a positive number of seconds", b.seconds)
	}
	o.Budget = time.Duration(b.seconds * float64(time.Second))
	err = b.device.check(&o, b.ops != "")
	return o, err
}

// args repeats the flags for the ranks.
func (b *benchFlags) args() (args []string) {
	b.set.VisitAll(func(f *pflag.Flag) { args = append(args, "--"+f.Name+"="+f.Value.String()) })
	return args
}

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Time sends, receives and collectives",
		Long: `Bench times operations on float64 slices through the public API, with the default
checks on. It prints the median of 7 batches on the slowest rank, and verifies each result.`,
		Example: `  rankwire bench -n 2
  rankwire bench -n 8 -o allreduce,alltoall -s 64K,1M,16M -w -m
  rankwire bench -n 2 --device cuda -s 1M,256M
  rankwire bench -n 2 --transport tcp --plot tcp.svg`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().SortFlags = false
	b := addBenchFlags(cmd)
	tsv := cmd.Flags().Bool("tsv", false, "print operation, ranks, bytes and microseconds, separated by tabs")
	picture := cmd.Flags().String("plot", "", "draw time and bandwidth by size in this `file`: .png or .svg")
	job := addJobFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := b.parse(); err != nil {
			return exitError{err, 2}
		}
		format := strings.ToLower(filepath.Ext(*picture))
		if *picture != "" && bench.PlotFormats[format] == nil {
			return exitError{fmt.Errorf("--plot %s: the name must end in .png or .svg", *picture), 2}
		}
		table := bench.NewTable(cmd.OutOrStdout(), *tsv)
		table.Bus = b.device.kind != ""
		cmd.SetOut(table)
		job.noStdin = true
		if err := job.launchSelf(cmd, append([]string{"bench", "rank"}, b.args()...)...); err != nil || *picture == "" {
			return err
		}
		var file bytes.Buffer
		if err := bench.Plot(&file, format, table.Path, table.Results); err != nil {
			return fmt.Errorf("--plot %s: %w", *picture, err)
		}
		return os.WriteFile(*picture, file.Bytes(), 0o666)
	}
	cmd.AddCommand(newBenchRankCommand(), newBenchArenaCommand())
	return cmd
}

// transportsOf names the transports on which a rank reaches the others, as in "shm and tcp".
func transportsOf(r *rankwire.Rank) string {
	var names []string
	for peer := range r.World.Size() {
		if name := r.Route(peer); peer != r.World.Rank() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

// newBenchRankCommand is what each rank of a benchmark runs.
func newBenchRankCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rank", Hidden: true, Args: cobra.NoArgs}
	b := addBenchFlags(cmd)
	cmd.Run = func(*cobra.Command, []string) {
		rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
			options, err := b.parse()
			if err != nil {
				return err
			}
			out := io.Discard
			if r.World.Rank() == 0 {
				out = os.Stdout
			}
			return b.device.run(ctx, r, options, out)
		})
	}
	return cmd
}
