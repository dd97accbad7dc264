// Package exchange moves rows between ranks in steps that either happen on all
// ranks or on none, within a fixed amount of receive memory.
//
// Ranks hold rows in columns, grouped into buckets. In one [Step] each rank
// sends some blocks of rows to some partners:
//
//  1. Export. The application fills a pooled [Block] for each planned send.
//  2. Skeletons. Each block's offsets by bucket go to its partner.
//  3. Reserve. Each rank finds the fewest chunks (ranges of buckets) that fit
//     in [Config.ChunkBytes], and reserves that memory.
//  4. Vote. One allreduce carries every rank's answer and chunk count.
//  5. Move. Each [Chunk] crosses the wire just before it is consumed.
//
// A rank that fails before the vote votes no, and every rank gets a
// [VetoError]: nothing has moved, and the step may be tried again. A rank that
// fails after it still sends all its rows, and every rank gets a
// [ConsumeError]. The application's part is in callbacks, so no early return
// can leave a peer waiting.
//
// [NewHost] exchanges byte slices through the communicator, and [NewDevice]
// exchanges device buffers through a [devicewire.Group]. Buffers grow and are
// reused, so a steady step allocates nothing.
//
// [Shuffle] is the common case in one call: it sends rows to the ranks that own
// their keys.
package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
)

const (
	defaultChunkBytes = 256 << 20
	maxColumnBytes    = 1 << 30
)

// Config describes the rows and limits of an [Exchange].
type Config struct {
	// Columns gives the bytes per row of each column, or [Variable]. It is the same
	// on all ranks. A column's memory is aligned to the largest power of two, up to
	// 16, that divides its width.
	Columns []int
	// ChunkBytes caps this rank's receive memory. Zero means 256 MiB.
	ChunkBytes int64
	// WholeBuckets vetoes a step in which one of this rank's bucket positions
	// receives more than the cap. Without it such a position comes in several
	// chunks; see [Chunk.Split].
	WholeBuckets bool
	// DeferOutcome leaves out the vote that closes each step, so that a rank
	// need not wait for slower consumers. A failure after the first vote is
	// then returned, on all ranks alike, by the next Run or Settle. It is the
	// same on all ranks.
	DeferOutcome bool
}

func (cfg Config) check() error {
	invalid := func(width int) bool { return width != Variable && (width < 1 || width > maxColumnBytes) }
	if len(cfg.Columns) == 0 || slices.ContainsFunc(cfg.Columns, invalid) {
		return fmt.Errorf("the columns are %v, but there must be at least one, each Variable or from 1 to %d bytes", cfg.Columns, maxColumnBytes)
	}
	if cfg.ChunkBytes < 0 {
		return fmt.Errorf("the cap ChunkBytes is %d", cfg.ChunkBytes)
	}
	return nil
}

// An Exchange runs steps on one rank. B is the type of a column's memory:
// []byte or [device.Buffer]. One goroutine at a time may use it.
type Exchange[B any] struct {
	layout
	comm   *collective.Comm // skeletons and votes; it outlives a failed wire
	wire   wire[B]
	config Config
	caps   []int64 // each rank's ChunkBytes
	origin time.Time

	out      []Block[B]
	in       []skeleton
	plan     plan
	requests []collective.Request
	arriving []int64      // the bytes of in before each position
	ranges   []chunkRange // in a step that splits a position
	received slab[B]
	sends    []message[B]
	recvs    []message[B]
	chunks   [2]Chunk[B]
	ballot   [2]uint64

	unreported error // a failure after the vote, which peers have not heard of
	running    bool
	closed     bool
	stats      Stats
}

// A setup is what a constructor knows beyond the Config.
type setup struct {
	rows    string // describes the rows' types, which must be the same on all ranks
	problem error
}

// newExchange is collective. It takes over w, which may be nil if there is a problem.
func newExchange[B any](ctx context.Context, c *collective.Comm, w wire[B], cfg Config, s setup) (*Exchange[B], error) {
	cfg.Columns, cfg.ChunkBytes = slices.Clone(cfg.Columns), cmp.Or(cfg.ChunkBytes, defaultChunkBytes)
	x := &Exchange[B]{wire: w, config: cfg, origin: time.Now()}
	err := x.agreeOnConfig(ctx, c, s)
	if err == nil {
		x.comm, err = c.Dup(ctx)
	}
	if err != nil {
		if w != nil {
			err = errors.Join(err, w.Close())
		}
		return nil, err
	}
	x.layout = newLayout(cfg.Columns)
	x.stats.Partners = make([]PartnerStats, c.Size())
	return x, nil
}

func (x *Exchange[B]) agreeOnConfig(ctx context.Context, c *collective.Comm, s setup) error {
	err := collective.ShareError(ctx, c, cmp.Or(s.problem, x.config.check()))
	if _, shared := errors.AsType[*collective.SharedError](err); shared {
		return fmt.Errorf("%w: %w", ErrSetup, err)
	}
	type summary struct {
		Shape string `msgpack:"shape"`
		Cap   int64  `msgpack:"cap"`
	}
	var all []summary
	if err == nil {
		shape := cmp.Or(s.rows, fmt.Sprintf("Columns %v, DeferOutcome %t", x.config.Columns, x.config.DeferOutcome))
		all, err = collective.AllgatherValue(ctx, c, summary{shape, x.config.ChunkBytes})
	}
	if err != nil {
		return fmt.Errorf("exchange: setting up: %w", err)
	}
	for rank, s := range all {
		if s.Shape != all[0].Shape {
			return fmt.Errorf("%w: rank 0 has %s, but rank %d on %s has %s", ErrSetup, all[0].Shape, rank, c.Host(rank), s.Shape)
		}
		x.caps = append(x.caps, s.Cap)
	}
	return nil
}

// Err returns a failure of this rank that [Config.DeferOutcome] has kept back,
// or nil. A rank that sees one can skip its work and go to the next Run or Settle.
func (x *Exchange[B]) Err() error { return x.unreported }

// Trim gives back the pooled memory. It is not collective, and does nothing
// during a step.
func (x *Exchange[B]) Trim() error {
	if x.running {
		return nil
	}
	return x.trim()
}

func (x *Exchange[B]) trim() error {
	err := x.received.release(x.wire)
	for _, b := range x.out[:cap(x.out)] {
		if b.slab != nil {
			clear(b.lengths)
			clear(b.copies)
			err = errors.Join(err, b.slab.release(x.wire))
		}
	}
	return err
}

// Close releases the exchange, but not what it was made from. It is not
// collective. It returns [Exchange.Err] too, so that no failure is lost.
func (x *Exchange[B]) Close() error {
	if x.running {
		return errors.New("exchange: Close was called during a step")
	}
	if x.closed {
		return nil
	}
	x.closed = true
	err := errors.Join(x.unreported, x.trim(), x.wire.Close())
	x.comm.Free()
	return err
}
