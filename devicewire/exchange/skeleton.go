package exchange

import (
	"errors"
	"slices"
)

// A skeleton is a block without its columns.
type skeleton struct {
	// Words is what travels: the number of rows, and then for each measure its
	// offsets by position. Only the first word of an empty block is sent.
	words     []int64
	positions int
	// Cuts, in a step that splits a position, has the mark at which each chunk
	// starts, and then the block's end. It is empty in other steps.
	cuts []int64
}

func (s *skeleton) reset(positions, measures int) {
	s.words, s.positions, s.cuts = resize(s.words, 1+measures*(positions+1)), positions, s.cuts[:0]
	clear(s.words)
}

func (s *skeleton) rows() int64 { return s.words[0] }

func (s *skeleton) offsets(measure int) []int64 {
	n := s.positions + 1
	return s.words[1+measure*n:][:n:n]
}

// mark appends the mark at which a position starts to dst.
func (s *skeleton) mark(dst []int64, position int) []int64 {
	for i := 1 + position; i < len(s.words); i += s.positions + 1 {
		dst = append(dst, s.words[i])
	}
	return dst
}

// span returns where the block's share of a chunk starts in one measure, and its
// size there. A block has nothing in the chunks that follow its cuts.
func (s *skeleton) span(c *chunkRange, measure, measures int) (first, size int) {
	if len(s.cuts) == 0 {
		offsets := s.offsets(measure)
		return int(offsets[c.lo]), int(offsets[c.hi] - offsets[c.lo])
	}
	at := c.index*measures + measure
	if at+measures >= len(s.cuts) {
		return 0, 0
	}
	return int(s.cuts[at]), int(s.cuts[at+measures] - s.cuts[at])
}

func (s *skeleton) message() []int64 {
	if s.rows() == 0 {
		return s.words[:1]
	}
	return s.words
}

func (s *skeleton) check() error {
	if offsets := s.offsets(0); offsets[0] != 0 || !slices.IsSorted(offsets) {
		return errors.New("the offsets do not rise from 0 to the number of rows")
	}
	return nil
}
