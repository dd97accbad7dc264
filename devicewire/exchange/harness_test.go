package exchange

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
)

var (
	errTest = errors.New("the test's own failure")
	widths  = []int{3, 16, 8}
)

const rowBytes = 27

// A rig is an exchange with a way to reach its memory, so that one test serves
// host and device ranks.
type rig[B any] struct {
	*Exchange[B]
	ctx   context.Context
	comm  *collective.Comm
	write func(B, []byte) error
	read  func(B) ([]byte, error)
}

func withHost(ctx context.Context, c *collective.Comm, cfg Config, body func(*rig[[]byte]) error) error {
	x, err := NewHost(ctx, c, cfg)
	if err != nil {
		return err
	}
	return errors.Join(body(&rig[[]byte]{x, ctx, c,
		func(b, p []byte) error { copy(b, p); return nil },
		func(b []byte) ([]byte, error) { return b, nil },
	}), x.Close())
}

func onHost(t *testing.T, n int, cfg Config, body func(*rig[[]byte]) error) {
	collectivetest.Run(t, n, func(ctx context.Context, c *collective.Comm) error { return withHost(ctx, c, cfg, body) })
}

// withDevice runs body with an exchange on dev, and closes all that it opened.
func withDevice(ctx context.Context, c *collective.Comm, dev device.Device, d devicewire.Driver, cfg Config, body func(*rig[device.Buffer]) error) error {
	g, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{d}})
	if err != nil {
		return err
	}
	s, err := dev.NewStream()
	if err != nil {
		return err
	}
	x, err := NewDevice(ctx, g, s, nil, cfg)
	if err != nil {
		return err
	}
	return errors.Join(body(&rig[device.Buffer]{x, ctx, c,
		func(b device.Buffer, p []byte) error { return s.Upload(b.Slice(0, len(p)), p) },
		func(b device.Buffer) ([]byte, error) {
			p := make([]byte, b.Len)
			if err := s.Download(p, b); err != nil {
				return nil, err
			}
			return p, s.Fill(b, 0) // work that is still queued when Consume returns
		},
	}), x.Close(), g.Close(ctx), s.Close())
}

func onHostDevice(t *testing.T, n int, cfg Config, body func(*rig[device.Buffer]) error) {
	collectivetest.Run(t, n, func(ctx context.Context, c *collective.Comm) error {
		dev := host.New(host.Config{})
		return errors.Join(withDevice(ctx, c, dev, devicewire.Staged{PieceBytes: 512}, cfg, body), leaks(dev), dev.Close())
	})
}

func leaks(dev *host.Device) error {
	if s := dev.Stats(); s.DeviceBytes+s.PinnedBytes+s.Streams+s.Events+s.Imports != 0 {
		return fmt.Errorf("the device still holds something: %+v", s)
	}
	return nil
}

// both runs a generic test on host ranks and on device ranks.
func both(t *testing.T, n int, cfg Config, onBytes func(*rig[[]byte]) error, onBuffers func(*rig[device.Buffer]) error) {
	cfg.Columns = widths
	t.Run("host", func(t *testing.T) { onHost(t, n, cfg, onBytes) })
	t.Run("device", func(t *testing.T) { onHostDevice(t, n, cfg, onBuffers) })
}

// A workload gives the rows of every block as a function of its seed.
type workload struct {
	seed, buckets, maxRows int
	sparse                 bool // leave out some routes
}

func (w workload) planned(from, to int, label uint64) bool {
	return !w.sparse || w.random(from, to, label, -1).IntN(2) == 0
}

func (w workload) random(from, to int, label uint64, position int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(w.seed<<20+from<<10+to), label<<32+uint64(position+1)))
}

// bucket returns the columns of one bucket.
func (w workload) bucket(from, to int, label uint64, position int) (rows int, columns [3][]byte) {
	random := w.random(from, to, label, position)
	rows = random.IntN(w.maxRows + 1)
	for j, width := range widths {
		for range rows * width {
			columns[j] = append(columns[j], byte(random.Uint32()))
		}
	}
	return rows, columns
}

// A trial is a step that checks every row that it gets.
type trial[B any] struct {
	Step[B]
	rig      *rig[B]
	load     workload
	next     int // the first position not yet seen
	consumed int // chunks
	rows     int
}

func (r *rig[B]) trial(w workload) *trial[B] {
	tr := &trial[B]{rig: r, load: w}
	tr.Step = Step[B]{Buckets: w.buckets, Export: tr.export, Consume: tr.consume}
	own := r.comm.Rank()
	for peer := range r.comm.Size() {
		for label := range uint64(2) {
			if w.planned(own, peer, label) {
				tr.Sends = append(tr.Sends, Route{Peer: peer, Label: label})
			}
			if w.planned(peer, own, label) {
				tr.Recvs = append(tr.Recvs, Route{Peer: peer, Label: label})
			}
		}
	}
	slices.Reverse(tr.Recvs)
	return tr
}

func (tr *trial[B]) export(out []Block[B]) error {
	for i := range out {
		b := &out[i]
		var columns [3][]byte
		for p := range tr.load.buckets {
			rows, bucket := tr.load.bucket(tr.rig.comm.Rank(), b.Peer, b.Label, p)
			b.Offsets[p+1] = int64(rows)
			for j := range columns {
				columns[j] = append(columns[j], bucket[j]...)
			}
		}
		if err := b.Reserve(b.Scan() + i%2); err != nil {
			return err
		}
		for j := range columns {
			if err := tr.rig.write(b.Columns[j], columns[j]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tr *trial[B]) consume(c *Chunk[B]) error {
	if c.Lo < tr.next || c.Rows == 0 || int64(tr.rig.received.size) > tr.rig.config.ChunkBytes {
		return fmt.Errorf("a chunk of %d rows starts at %d after %d, with %d bytes reserved", c.Rows, c.Lo, tr.next, tr.rig.received.size)
	}
	tr.next, tr.consumed, tr.rows = c.Hi, tr.consumed+1, tr.rows+c.Rows
	for j, width := range widths {
		column, err := tr.rig.read(c.Columns[j])
		if err != nil {
			return err
		}
		for i, part := range c.Parts {
			for p := c.Lo; p < c.Hi; p++ {
				_, want := tr.load.bucket(part.Peer, tr.rig.comm.Rank(), part.Label, p)
				lo, hi := part.Bucket(p)
				if part.Route != tr.Recvs[i] || !slices.Equal(column[(part.Start+lo)*width:(part.Start+hi)*width], want[j]) {
					return fmt.Errorf("column %d of position %d from %v is wrong", j, p, part.Route)
				}
			}
		}
	}
	return nil
}

// interrupt has the culprit call stop in Export, Local or Consume: phase 0, 1 or 2.
func (tr *trial[B]) interrupt(phase int, stop func()) {
	reach := func(at int) {
		if at == phase && tr.rig.comm.Rank() == culprit {
			stop()
		}
	}
	tr.Export = func(out []Block[B]) error { reach(0); return tr.export(out) }
	tr.Local = func() error { reach(1); return nil }
	tr.Consume = func(c *Chunk[B]) error { reach(2); return tr.consume(c) }
}

func (tr *trial[B]) run() error { return tr.rig.Run(tr.rig.ctx, &tr.Step) }

// succeed runs the step, and checks that no row went missing.
func (tr *trial[B]) succeed() error {
	if err := tr.run(); err != nil {
		return err
	}
	want := 0
	for _, route := range tr.Recvs {
		for p := range tr.load.buckets {
			rows, _ := tr.load.bucket(route.Peer, tr.rig.comm.Rank(), route.Label, p)
			want += rows
		}
	}
	if tr.rows != want {
		return fmt.Errorf("consumed %d rows, want %d", tr.rows, want)
	}
	return tr.rig.Err()
}

// blames checks that err is of the given kinds, and that it names one rank.
func blames(err error, rank int, kinds ...error) error {
	var failures []Failure
	if veto, ok := errors.AsType[*VetoError](err); ok {
		failures = veto.Failures
	} else if late, ok := errors.AsType[*ConsumeError](err); ok {
		failures = late.Failures
	}
	if len(failures) != 1 || failures[0].Rank != rank || failures[0].Reason == "" {
		return fmt.Errorf("wanted rank %d to be blamed, but the error is: %v", rank, fmt.Sprint(err))
	}
	return isAll(err, kinds...)
}

func isAll(err error, kinds ...error) error {
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			return fmt.Errorf("wanted %q, but the error is: %v", fmt.Sprint(kind), fmt.Sprint(err))
		}
	}
	return nil
}
