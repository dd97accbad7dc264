// Package gpu is the propagate.Backend that keeps a Pauli sum in device memory.
// It runs on a GPU, and on the host device through the kernels' Go twins.
//
// Terms lie in slabs, column by column: X words, Z words, coefficient. A
// coefficient of zero marks a hole, which a later term fills. A rotation takes
// three launches. The first reads just the columns in which the axis has bits,
// and lists the few terms that anticommute. The second joins those in a hash
// table and updates each pair in place. The third adds the products of the rest.
//
// Counts stay on the device, so the CPU waits twice per 64 operations: for a
// survey, which finds those that touch no term and need no launch, and for the
// rest. A kernel that runs out of room halts those after it; the CPU adds memory
// and resumes. The expectation value is summed on the device too.
//
// Several ranks work in stages (see package stage): one all-to-all exchange
// gives each rank whole cosets, within which a run of operations needs no
// communication. A string is on one rank only, so nothing is sent twice.
package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// Config describes a Backend. It is the same on all ranks.
type Config struct {
	Words         int   // the program's Words
	ExchangeBytes int64 // the cap on a rank's receive memory; 0 is 256 MiB
}

// A Backend is one rank's share of a sum. It is used from one goroutine.
type Backend struct {
	group        *devicewire.Group
	exchange     *exchange.Exchange[device.Buffer]
	receiveBytes int64
	store        store
	script       script
	tuning       tuning
}

var (
	_ propagate.Backend  = (*Backend)(nil)
	_ propagate.Expecter = (*Backend)(nil)
)

// tuning holds the sizes that only affect speed. Tests shrink them.
type tuning struct {
	shift     int // of the largest slab
	listRows  int // the list's first capacity
	soloTerms int // a sum up to this size stays on one rank
	spareRows int // the most rows that are added before they are needed
	stepRows  int // the fewest rows in a step of an exchange
}

var defaultTuning = tuning{shift: largestShift, listRows: 1 << 16, soloTerms: 8192, spareRows: 1 << 22, stepRows: 1 << 16}

// applyOps is the most operations in one Apply.
const applyOps = 256

// New returns an empty backend whose terms live in memory, an arena on g's
// device. It is collective, and fails on all ranks or on none.
func New(ctx context.Context, g *devicewire.Group, memory *arena.Arena, cfg Config) (*Backend, error) {
	return newBackend(ctx, g, memory, cfg, defaultTuning)
}

func newBackend(ctx context.Context, g *devicewire.Group, memory *arena.Arena, cfg Config, t tuning) (*Backend, error) {
	if cfg.Words < 1 {
		return nil, fmt.Errorf("gpu: Config.Words is %d; give the program's Words", cfg.Words)
	}
	b := &Backend{group: g, receiveBytes: cmp.Or(cfg.ExchangeBytes, 256<<20), tuning: t}
	stream, streamErr := g.Device().NewStream() // without one, the exchange fails on all ranks
	s := &b.store
	*s = store{device: g.Device(), stream: stream, arena: memory, words: cfg.Words}
	var err error
	b.exchange, err = exchange.NewDevice(ctx, g, stream, exchange.FromArena(memory, stream),
		exchange.Config{Columns: []int{s.recordBytes()}, ChunkBytes: b.receiveBytes, DeferOutcome: true})
	if err != nil {
		return nil, errors.Join(err, streamErr, s.close())
	}
	if err := b.exchange.Settle(ctx, s.open(max(burstBytes(cfg.Words), exportBytes(cfg.Words, g.Size())), t)); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Close releases the backend's memory, but not the group or the arena. It is
// not collective.
func (b *Backend) Close() error { return errors.Join(b.exchange.Close(), b.store.close()) }

// Stats returns the statistics of this rank's exchange.
func (b *Backend) Stats() exchange.Stats { return b.exchange.Stats() }

// BytesPerTerm implements propagate.Backend. It allows an eighth for spare
// rows, and scratch for listing half of the terms.
func (b *Backend) BytesPerTerm() int { return b.store.recordBytes()*9/8 + 11 }

// Add implements propagate.Backend.
func (b *Backend) Add(ctx context.Context, terms program.Terms) error {
	if err := b.checkWords(terms.Words); err != nil {
		return err
	}
	return b.store.add(ctx, terms)
}

func (b *Backend) checkWords(words int) error {
	if words != b.store.words {
		return fmt.Errorf("gpu: terms of %d words do not fit a backend made for %d", words, b.store.words)
	}
	return nil
}

// Clear implements propagate.Backend.
func (b *Backend) Clear(context.Context) error {
	b.store.clear()
	return b.store.stream.Fill(b.store.table, 0) // a failed Apply may have left entries
}

// Export implements propagate.Backend.
func (b *Backend) Export(ctx context.Context, yield func(program.Terms) error) error {
	return b.store.read(ctx, 1, yield)
}

// Apply implements propagate.Backend. If a rank fails, for lack of memory or
// otherwise, all ranks return an error that names it, and the sum is undefined.
func (b *Backend) Apply(ctx context.Context, ops []program.Op, limits propagate.Limits, tally *propagate.Tally) (int, error) {
	n, limit := min(len(ops), applyOps), int(limits.RankTerms)
	var err error
	if b.group.Size() > 1 {
		n, err = b.distribute(ctx, ops[:n], limit, &tally.Overflow)
		if err != nil {
			return 0, err
		}
	}
	if !tally.Overflow && b.exchange.Err() == nil {
		err = b.script.compile(ops[:n], limits)
		if err == nil {
			err = b.store.apply(ctx, &b.script, limit, tally)
		}
	}
	return n, b.exchange.Settle(ctx, err)
}
