package exchange

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
)

// A skewed workload has rows of any columns, and a few positions with many rows.
type skewed struct {
	seed, buckets int
	columns       []int
}

// rows returns each row of one position of a block, as its value in each column.
func (w skewed) rows(from, to int, label uint64, position int) (rows [][]string) {
	random := rand.New(rand.NewPCG(uint64(w.seed<<20+from<<10+to), label<<32+uint64(position)))
	count := random.IntN(3)
	if (position+to+w.seed)%5 == 0 && w.seed%4 > 0 {
		count = random.IntN(40)
	}
	for range count {
		var row []string
		for _, width := range w.columns {
			if width == Variable {
				width = random.IntN(2) * random.IntN(30)
			}
			value := make([]byte, width)
			for i := range value {
				value[i] = byte(random.Uint32())
			}
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
	return rows
}

func exportSkewed[B any](r *rig[B], w skewed, b *Block[B]) error {
	columns, lengths := make([][]byte, len(w.columns)), make([][]uint32, len(w.columns))
	for p := range w.buckets {
		for _, row := range w.rows(r.comm.Rank(), b.Peer, b.Label, p) {
			b.Offsets[p+1]++
			for j, value := range row {
				columns[j], lengths[j] = append(columns[j], value...), append(lengths[j], uint32(len(value)))
			}
		}
	}
	var sizes []int
	for j, width := range w.columns {
		if width == Variable {
			sizes = append(sizes, len(columns[j])+w.seed%2)
		}
	}
	err := b.Reserve(b.Scan(), sizes...)
	for j := 0; j < len(columns) && err == nil; j++ {
		err = r.write(b.Columns[j], columns[j])
		if w.columns[j] == Variable {
			err = errors.Join(err, r.write(b.Lengths[j], device.Bytes(lengths[j])))
		}
	}
	return err
}

// readRows returns the rows in some columns, and their size.
func readRows[B any](r *rig[B], widths []int, count int, columns, lengths []B) (rows [][]string, bytes int, err error) {
	rows = make([][]string, count)
	for j, width := range widths {
		column, err := r.read(columns[j])
		sizes := device.Bytes(slices.Repeat([]uint32{uint32(width)}, count))
		if err == nil && width == Variable {
			sizes, err = r.read(lengths[j])
			bytes += len(sizes)
		}
		if err != nil {
			return nil, 0, err
		}
		bytes += len(column)
		for i, value := range Values(column, sizes) {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, bytes, nil
}

// crossSkewed runs a step, and checks every row, the cap and the flags of a split.
func crossSkewed[B any](r *rig[B], w skewed) (splits int, err error) {
	type source struct {
		Route
		position int
	}
	got, next, more := map[source][][]string{}, 0, false
	step := Step[B]{Buckets: w.buckets}
	for peer := range r.comm.Size() {
		step.Sends = append(step.Sends, Route{Peer: peer, Label: 1}, Route{Peer: peer})
	}
	step.Recvs = slices.Clone(step.Sends)
	slices.Reverse(step.Recvs)
	step.Export = func(out []Block[B]) (err error) {
		for i := range out {
			err = errors.Join(err, exportSkewed(r, w, &out[i]))
		}
		return err
	}
	var total int64
	step.Consume = func(c *Chunk[B]) error {
		if c.Lo < next || more && (c.Lo != next || !c.Split) || c.Split && c.Hi != c.Lo+1 || c.More && !c.Split {
			return fmt.Errorf("positions %d up to %d (split %t, more %t) follow %d (more %t)", c.Lo, c.Hi, c.Split, c.More, next, more)
		}
		next, more = c.Hi, c.More
		if more {
			next, splits = c.Lo, splits+1
		}
		// Reading a device's memory clears it, so chunks and parts take turns.
		var all [][]string
		bytes := 0
		if c.Index%2 == 0 {
			var err error
			all, bytes, err = readRows(r, w.columns, c.Rows, c.Columns, c.Lengths)
			if err != nil {
				return err
			}
		}
		for _, part := range c.Parts {
			if c.Index%2 == 1 {
				rows, n, err := readRows(r, w.columns, part.Rows, part.Columns, part.Lengths)
				if err != nil {
					return err
				}
				all, bytes = append(all, rows...), bytes+n
			}
			for p := c.Lo; p < c.Hi; p++ {
				lo, hi := part.Bucket(p)
				got[source{part.Route, p}] = append(got[source{part.Route, p}], all[part.Start+lo:part.Start+hi]...)
			}
		}
		total += int64(bytes)
		if limit := r.config.ChunkBytes; int64(max(bytes, r.received.size)) > limit {
			return fmt.Errorf("a chunk has %d bytes in %d, and the cap is %d", bytes, r.received.size, limit)
		}
		return nil
	}
	counted := func() (bytes int64) {
		for _, p := range r.Stats().Partners {
			bytes += p.BytesReceived
		}
		return bytes
	}
	before := counted()
	if err := r.Run(r.ctx, &step); err != nil {
		return 0, err
	}
	if more || counted()-before != total {
		return 0, fmt.Errorf("%d bytes came and %d were counted; more: %t", total, counted()-before, more)
	}
	for _, route := range step.Recvs {
		for p := range w.buckets {
			if !slices.EqualFunc(got[source{route, p}], w.rows(route.Peer, r.comm.Rank(), route.Label, p), slices.Equal) {
				return 0, fmt.Errorf("%+v: position %d from %v is wrong", w, p, route)
			}
		}
	}
	return splits, nil
}

func skewedSteps[B any](r *rig[B]) error {
	splits := 0
	for seed := range 12 {
		n, err := crossSkewed(r, skewed{seed, 1 + seed*seed%13, r.config.Columns})
		if err != nil {
			return err
		}
		splits += n
	}
	if splits == 0 && r.comm.Rank() < 2 {
		return errors.New("no position was split")
	}
	return nil
}

func TestHotKeysAndVariableColumns(t *testing.T) {
	for _, columns := range [][]int{{8}, {3, 16}, {Variable}, {Variable, 8, Variable, 1}} {
		t.Run(fmt.Sprint(columns), func(t *testing.T) {
			collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
				cfg := Config{Columns: columns, ChunkBytes: []int64{77, 250, 1 << 20}[c.Rank()], DeferOutcome: len(columns) == 2}
				dev := host.New(host.Config{})
				return errors.Join(withHost(ctx, c, cfg, skewedSteps),
					withDevice(ctx, c, dev, devicewire.Staged{PieceBytes: 512}, cfg, skewedSteps), leaks(dev), dev.Close())
			})
		})
	}
}

func TestMistakesWithVariableColumns(t *testing.T) {
	onHost(t, 2, Config{Columns: []int{Variable}, ChunkBytes: 100}, func(r *rig[[]byte]) error {
		for _, c := range []struct {
			text    string
			reserve []int
			length  uint32
		}{
			{"a size for each of 1", nil, 0},
			{"cannot reserve -1", []int{-1}, 0},
			{"add up to 11 bytes", []int{10}, 11},
			{"has 101 bytes", []int{97}, 97},
		} {
			other := []Route{{Peer: 1 - r.comm.Rank()}}
			err := r.Run(r.ctx, &Step[[]byte]{
				Sends: other, Recvs: other,
				Export: func(out []Block[[]byte]) error {
					out[0].Offsets[1] = 1
					if err := out[0].Reserve(1, c.reserve...); err != nil {
						return err
					}
					View[uint32](out[0].Lengths[0])[0] = c.length
					return nil
				},
				Consume: func(*Chunk[[]byte]) error { return errTest },
			})
			if !errors.Is(err, ErrVeto) || !strings.Contains(err.Error(), c.text) || errors.Is(err, ErrBucketTooLarge) != (c.length == 97) {
				return fmt.Errorf("want %q, got %w", c.text, err)
			}
		}
		_, err := crossSkewed(r, skewed{1, 3, r.config.Columns})
		return err
	})
}

func TestTrim(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev := host.New(host.Config{})
		return errors.Join(withDevice(ctx, c, dev, devicewire.Staged{}, Config{Columns: widths}, func(r *rig[device.Buffer]) error {
			idle := dev.Stats().DeviceBytes
			for range 2 {
				tr := r.trial(dense)
				tr.Local = r.Trim // which must leave a running step's memory alone
				if err := tr.succeed(); err != nil {
					return err
				}
				held := dev.Stats().DeviceBytes
				if err := r.Trim(); err != nil {
					return err
				}
				if left := dev.Stats().DeviceBytes; held <= idle || left != idle {
					return fmt.Errorf("the device held %d bytes, %d after a step and %d after Trim", idle, held, left)
				}
			}
			return nil
		}), dev.Close())
	})
}
