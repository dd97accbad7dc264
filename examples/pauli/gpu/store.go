package gpu

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// maxRows keeps twice a row number within 32 bits.
const maxRows = 1<<31 - 1<<20

// A store is one rank's terms in device memory. Between its calls the device is
// idle, and the CPU's copy of the control block is the one that counts.
type store struct {
	device    device.Device
	stream    device.Stream
	arena     *arena.Arena
	words     int
	shift     int // a slab has 1<<shift rows
	spareRows int // see addHeadroom
	maxBlocks int // a grid that fills the device

	live    int
	control *control // at the start of the page
	page    mirror   // the control block, then what the running kernels need
	staging mirror   // records on their way in or out

	slabs   []device.Ptr
	extents []held // each holds one or more slabs
	index   held   // slabs, on the device

	scratch            held
	list, table, holes device.Buffer

	args []device.Arg
}

type held struct {
	block arena.Block
	device.Buffer
}

// A mirror is pinned memory and as much device memory.
type mirror struct {
	host []byte
	held
}

const (
	controlBytes = int(unsafe.Sizeof(control{}))
	// With 2^18 rows each column is one granule, so slabs waste nothing.
	largestShift = 18
	slabBytes    = 32 << 20
	stagingBytes = 2 << 20
)

func (s *store) recordBytes() int { return 8 * (2*s.words + 1) }
func (s *store) capacity() int    { return len(s.slabs) << s.shift }
func (s *store) rows() int        { return int(s.control.rows) }

func (s *store) open(pageBytes int, t tuning) error {
	s.shift = min(t.shift, max(bits.Len(tile)-1, bits.Len(uint(slabBytes/s.recordBytes()))-1))
	// A multiprocessor holds 4, 6 or 8 blocks, by kernel, so these make whole waves.
	s.maxBlocks = 24 * s.device.Info().Multiprocessors
	s.spareRows = t.spareRows
	for _, k := range kernels {
		if err := s.device.Load(k); err != nil {
			return err
		}
	}
	if err := s.newMirror(&s.page, pageBytes); err != nil {
		return err
	}
	if err := s.newMirror(&s.staging, max(stagingBytes, s.recordBytes(), expectBytes(s.words))); err != nil {
		return err
	}
	s.control, _ = header[control](s.page.host)
	s.clear()
	if err := s.grow(1); err != nil {
		return err
	}
	return s.growScratch(t.listRows)
}

func (s *store) newMirror(m *mirror, n int) (err error) {
	m.host, err = s.device.AllocPinned(n)
	if err != nil {
		return err
	}
	return s.replace(&m.held, n, arena.Persistent)
}

// replace frees h and gives it n new bytes.
func (s *store) replace(h *held, n int, mode arena.Mode) error {
	if err := h.block.Free(); err != nil {
		return err
	}
	var err error
	h.block, h.Buffer, err = s.arena.With(mode).AllocHeld(s.stream, n)
	if err != nil {
		*h = held{}
		return fmt.Errorf("no device memory for %d more bytes, holding %d terms of %d bytes: %w", n, s.live, s.recordBytes(), err)
	}
	return nil
}

func (s *store) close() error {
	if s.stream == nil {
		return nil
	}
	errs := []error{s.stream.Sync(context.Background())}
	for _, h := range append(s.extents, s.index, s.scratch, s.page.held, s.staging.held) {
		errs = append(errs, h.block.Free())
	}
	return errors.Join(append(errs, s.device.FreePinned(s.page.host), s.device.FreePinned(s.staging.host), s.stream.Close())...)
}

// clear forgets the terms and keeps the memory.
func (s *store) clear() { s.live, *s.control = 0, control{} }

// grow makes room for the given number of rows. Slabs never move, so it copies
// nothing and needs no memory twice.
func (s *store) grow(rows int) error {
	if rows <= s.capacity() {
		return nil
	}
	if rows > maxRows {
		return fmt.Errorf("%w: %d terms are more than the %d that one rank can number", device.ErrOutOfMemory, rows, maxRows)
	}
	each := s.recordBytes() << s.shift
	slabsFor := func(rows int) int { return (rows - s.capacity() + 1<<s.shift - 1) >> s.shift }
	var extent, index held
	err := s.replace(&extent, each*slabsFor(min(max(rows, s.capacity()+s.capacity()/16), maxRows)), arena.Dedicated)
	if errors.Is(err, device.ErrOutOfMemory) {
		err = s.replace(&extent, each*slabsFor(rows), arena.Dedicated)
	}
	if err != nil {
		return err
	}
	slabs := s.slabs
	for at := 0; at < extent.Len; at += each {
		slabs = append(slabs, extent.Ptr+device.Ptr(at))
	}
	err = s.replace(&index, 8*len(slabs), arena.Pooled)
	if err == nil {
		err = s.stream.Upload(index.Buffer, device.Bytes(slabs))
	}
	if err != nil {
		return errors.Join(err, extent.block.Free(), index.block.Free())
	}
	old := s.index
	s.slabs, s.extents, s.index = slabs, append(s.extents, extent), index
	return old.block.Free()
}

// growScratch makes room for a list of n terms, their table, and a ring of at
// least n/2 holes. It empties the ring.
func (s *store) growScratch(n int) error {
	if 4*n <= s.list.Len {
		return nil
	}
	n = min(n+n/4, maxRows)
	holes := 1 << (bits.Len(uint(n)) - 1)
	s.list, s.table, s.holes = device.Buffer{}, device.Buffer{}, device.Buffer{}
	*s.control = control{rows: s.control.rows}
	if err := s.replace(&s.scratch, 4*(3*n+holes), arena.Dedicated); err != nil {
		return err
	}
	if err := s.stream.Fill(s.scratch.Buffer, 0); err != nil {
		return err
	}
	s.list, s.table, s.holes = s.scratch.Slice(0, 4*n), s.scratch.Slice(4*n, 8*n), s.scratch.Slice(12*n, 4*holes)
	return nil
}

// addHeadroom grows the store before a burst needs it to, because a halt wastes
// the burst's remaining launches. That matters only while bursts are short, so
// the headroom has a fixed cap, and takes a small part of the arena's budget.
func (s *store) addHeadroom() error {
	spare := min(s.spareRows, s.arena.Report().Budget/(32*s.recordBytes()))
	err := s.grow(s.live + min(s.live/2, spare))
	if errors.Is(err, device.ErrOutOfMemory) {
		return nil
	}
	if wanted := min(s.live/2, spare); err == nil && wanted > s.list.Len/4 {
		had := s.list.Len / 4
		err = s.growScratch(wanted)
		if errors.Is(err, device.ErrOutOfMemory) {
			err = s.growScratch(had - had/5)
		}
	}
	return err
}

// grid returns enough blocks for n items, or to fill the device.
func (s *store) grid(n, perBlock int) device.Grid {
	return device.Grid{Blocks: max(1, min((n+perBlock-1)/perBlock, s.maxBlocks)), Threads: threads}
}

func (s *store) launch(k *device.Kernel, grid device.Grid, own ...device.Arg) error {
	s.args = append(s.args[:0], device.InOut(s.page.Slice(0, controlBytes)), device.In(s.index.Buffer),
		device.InOut(s.list), device.InOut(s.table), device.InOut(s.holes),
		device.Int(s.words), device.Int(s.shift), device.Int(s.capacity()), device.Int(s.list.Len/4), device.Int(s.holes.Len/4))
	s.args = append(s.args, own...)
	for _, extent := range s.extents {
		s.args = append(s.args, device.Indirect(extent.Buffer, device.ReadWrite))
	}
	return s.stream.Launch(k, grid, s.args...)
}

// round uploads the first sent bytes of the page, queues work, downloads the
// first returned bytes, and waits. Whatever happens, the device is idle afterwards.
func (s *store) round(ctx context.Context, sent, returned int, work func() error) error {
	err := context.Cause(ctx)
	if err == nil {
		err = s.stream.Upload(s.page.Slice(0, sent), s.page.host[:sent])
	}
	if err == nil {
		err = work()
	}
	if err == nil {
		err = s.stream.Download(s.page.host[:returned], s.page.Slice(0, returned))
	}
	if waitErr := s.stream.Sync(context.Background()); waitErr != nil {
		return errors.Join(err, waitErr, s.device.Sync())
	}
	return errors.Join(err, s.device.Touch(s.page.host, device.ReadWrite), s.device.Touch(s.staging.host, device.ReadWrite))
}

// makeRoom prepares for n more terms. Slabs are added only for those that the
// holes cannot take; the ring may hold too few of them for all at once.
func (s *store) makeRoom(ctx context.Context, n int) error {
	if err := s.grow(s.live + n); err != nil || s.rows()+n <= s.capacity() {
		return err
	}
	*s.control = control{rows: s.control.rows}
	err := s.round(ctx, controlBytes, controlBytes, func() error {
		return s.launch(searchKernel, s.grid(s.rows(), threads), device.Int(s.rows()))
	})
	s.control.settle(s.holes.Len / 4)
	return err
}

// compactIfSparse closes the holes once they are a quarter of the rows.
func (s *store) compactIfSparse(ctx context.Context) error {
	dead := s.rows() - s.live
	if dead < max(tile, s.rows()/4) {
		return nil
	}
	// The list is free between operations, and there are at most this many gaps.
	if err := s.growScratch(min(dead, s.live)); err != nil {
		return err
	}
	*s.control = control{rows: s.control.rows}
	err := s.round(ctx, controlBytes, 0, func() error {
		return errors.Join(
			s.launch(compactKernel, s.grid(s.live, threads), device.Int(s.live), device.Int(0)),
			s.launch(compactKernel, s.grid(dead, threads), device.Int(s.live), device.Int(1)))
	})
	s.control.rows = uint64(s.live)
	return err
}
