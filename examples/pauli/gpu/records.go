package gpu

import (
	"context"
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// Terms enter and leave the store as records: a string, then its coefficient.

// A routing says which rank owns each term.
type routing struct {
	ranks int
	self  int      // whose terms stay; ranks itself means that all are copied and none leaves
	bits  int      // in the hash
	masks []uint64 // bit b of the hash is the parity of each word w under masks[w*bits+b]
}

var copyAll = routing{ranks: 1, self: 1}

// maxHashBits bounds routing.bits.
const maxHashBits = 20

// A window is the rows from, from+every, and so on: n of them.
type window struct{ from, every, n int }

const blockBytes = int(unsafe.Sizeof(device.Buffer{}))

// exportBytes returns the size of page that export needs: the control block,
// counts, blocks and masks.
func exportBytes(words, ranks int) int {
	return controlBytes + 8*ranks + blockBytes*ranks + 8*2*words*maxHashBits
}

// export counts each rank's terms in a window. Unless blocks is nil, it also
// writes them there. The counts are valid until the store's next call.
func (s *store) export(ctx context.Context, r routing, w window, blocks []device.Buffer) ([]uint32, error) {
	blocksAt := controlBytes + 8*r.ranks
	masksAt := blocksAt + blockBytes*r.ranks
	clear(s.page.host[controlBytes:masksAt])
	counts := device.View[uint32](s.page.host[controlBytes:])[:r.ranks]
	if w.n <= 0 {
		return counts, nil
	}
	copy(s.page.host[blocksAt:], device.Bytes(blocks))
	end := masksAt + copy(s.page.host[masksAt:], device.Bytes(r.masks))
	s.control.settle(s.holes.Len / 4)

	args := []device.Arg{
		device.InOut(s.page.Slice(controlBytes, 4*r.ranks)), device.In(s.page.Slice(blocksAt, masksAt-blocksAt)), device.In(s.page.Slice(masksAt, end-masksAt)),
		device.Int(r.bits), device.Int(r.ranks), device.Int(r.self), device.Int(w.from), device.Int(w.every), device.Int(w.n),
	}
	for _, b := range blocks {
		args = append(args, device.Indirect(b, device.Write))
	}
	grid := s.grid(w.n, threads)
	grid.SharedBytes = 4 * r.ranks
	err := s.round(ctx, end, blocksAt, func() error { return s.launch(exportKernel, grid, args...) })
	if err == nil && blocks != nil && r.self < r.ranks {
		for _, n := range counts {
			s.live -= int(n)
		}
	}
	return counts, err
}

// take adds the records in device memory.
func (s *store) take(ctx context.Context, records device.Buffer) error {
	n := records.Len / s.recordBytes()
	s.control.settle(s.holes.Len / 4)
	needed := func() int { return s.rows() + n - int(s.control.usable-s.control.taken) }
	if needed() > s.capacity() {
		if err := s.makeRoom(ctx, n); err != nil {
			return err
		}
	}
	if err := s.grow(needed()); err != nil {
		return err
	}
	s.live += n
	return s.round(ctx, controlBytes, controlBytes, func() error {
		return s.launch(importKernel, s.grid(n, threads), device.In(records), device.Int(n))
	})
}

func (s *store) add(ctx context.Context, terms program.Terms) error {
	staged := device.View[uint64](s.staging.host)
	for i := 0; i < terms.Len(); {
		records := staged[:0]
		for ; i < terms.Len() && len(records)+2*s.words < len(staged); i++ {
			if c := terms.Coeffs[i]; c != 0 {
				records = append(append(records, terms.Key(i)...), math.Float64bits(c))
			}
		}
		there := s.staging.Slice(0, 8*len(records))
		if err := s.stream.Upload(there, device.Bytes(records)); err != nil {
			return err
		}
		if err := s.take(ctx, there); err != nil {
			return err
		}
	}
	return nil
}

// read passes the terms of every nth row to yield, in pieces.
func (s *store) read(ctx context.Context, every int, yield func(program.Terms) error) error {
	piece := program.Terms{Words: s.words}
	most := s.staging.Len / s.recordBytes()
	for from := 0; from < s.rows(); from += most * every {
		w := window{from, every, min(most, (s.rows()-from+every-1)/every)}
		counts, err := s.export(ctx, copyAll, w, []device.Buffer{s.staging.Buffer})
		if err != nil {
			return err
		}
		p := s.staging.host[:int(counts[0])*s.recordBytes()]
		if len(p) == 0 {
			continue
		}
		if err := s.round(ctx, 0, 0, func() error { return s.stream.Download(p, s.staging.Slice(0, len(p))) }); err != nil {
			return err
		}
		piece = piece.Slice(0, 0)
		for records, size := device.View[uint64](p), 2*s.words; len(records) > 0; records = records[size+1:] {
			piece.Append(records[:size], math.Float64frombits(records[size]))
		}
		if err := yield(piece); err != nil {
			return err
		}
	}
	return nil
}
