package ring

import (
	"errors"
	"fmt"
	"os"
)

// A spill is the file for a ring's records that host memory has no room for. It
// has one position more than records, so that a store never overwrites the only
// copy of a block.
type spill struct {
	file  *os.File
	spare int64
}

func checkSpill(cfg Config) error {
	if cfg.PageableBytes < 0 || cfg.PageableBytes > 0 && cfg.SpillDir == "" {
		return fmt.Errorf("a budget of %d pageable bytes: it must not be negative, and needs a SpillDir", cfg.PageableBytes)
	}
	if cfg.SpillDir == "" {
		return nil
	}
	sp, err := openSpill(cfg.SpillDir)
	if err != nil {
		return err
	}
	return sp.close()
}

func openSpill(dir string) (*spill, error) {
	file, err := os.CreateTemp(dir, "rankwire-ring-")
	if err != nil {
		return nil, fmt.Errorf("make a file for records: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(fmt.Errorf("make a file for records: %w", err), file.Close())
	}
	return &spill{file: file}, nil
}

// planSpill puts the records of blocks in the file, in that order.
func (r *Ring) planSpill(blocks []int) (err error) {
	if len(blocks) == 0 {
		return nil
	}
	if r.spill == nil {
		r.spill, err = openSpill(r.pool.cfg.SpillDir)
		if err != nil {
			return err
		}
	}
	// The spare position is first, since a pass that stores moves each record to
	// where the one before it was, which keeps them in order.
	r.spill.spare = 0
	for i, block := range blocks {
		r.records[block] = record{spilled: true, at: int64(i+1) * int64(r.layout.size())}
	}
	return nil
}

func (sp *spill) read(dst []byte, at int64) error {
	if _, err := sp.file.ReadAt(dst, at); err != nil {
		return fmt.Errorf("read a record from its file: %w", err)
	}
	return nil
}

func (sp *spill) write(src []byte, at int64) error {
	if _, err := sp.file.WriteAt(src, at); err != nil {
		return fmt.Errorf("write a record to its file: %w", err)
	}
	return nil
}

// replace makes image the contents of a record, or fails and leaves it as it was.
func (sp *spill) replace(rec *record, image []byte, extents []extent) error {
	for _, e := range extents {
		if err := sp.write(e.of(image), sp.spare+int64(e.off)); err != nil {
			return err
		}
	}
	rec.at, sp.spare = sp.spare, rec.at
	return nil
}

func (sp *spill) close() error {
	if sp == nil {
		return nil
	}
	return sp.file.Close()
}
