package kvplan

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"iter"
)

// A Step lists the copies for some or all fields of a plan. They write different
// bytes, so they may run in any order. Packed order is Grids and then Strided;
// within each grid, copy by copy, page by page and row by row.
type Step struct {
	// Grids holds, for each group that has any and in group order, the copies
	// that are one span in each page.
	Grids []Grid `json:"grids"`
	// Strided holds the copies that have several rows in a page, or that fill
	// only some tokens of it.
	Strided []Grid `json:"strided"`

	plan   *Plan
	fields []int
}

// A Grid applies each of its copies to each of its pairs of pages.
type Grid struct {
	Group    string `json:"group"`
	SrcPages []int  `json:"src_pages"`
	DstPages []int  `json:"dst_pages"`
	// Windows gives, for each pair of pages, the rows that PerToken copies take.
	// It is nil in a grid of whole pages.
	Windows []Window `json:"windows,omitempty"`
	Copies  []Copy   `json:"copies"`
}

// A Window is a run of tokens that lies within one page on each side.
type Window struct {
	SrcRow int `json:"src_row"`
	DstRow int `json:"dst_row"`
	Rows   int `json:"rows"`
}

// A Copy moves rows of one field.
type Copy struct {
	Field    string  `json:"field"`
	Src      Address `json:"src"`
	Dst      Address `json:"dst"`
	RowBytes int     `json:"row_bytes"`
	// Rows is the rows in each page, or PerToken for those of the page's window.
	Rows int `json:"rows"`
}

// An Address places rows in a buffer.
type Address struct {
	Buffer     int `json:"buffer"`
	Base       int `json:"base"`
	PageStride int `json:"page_stride"`
	RowStride  int `json:"row_stride"`
}

// At returns the offset of a row in its buffer.
func (a Address) At(page, row int) int { return a.Base + page*a.PageStride + row*a.RowStride }

func (c Copy) contiguous() bool {
	return c.Src.RowStride == c.RowBytes && c.Dst.RowStride == c.RowBytes
}

// window returns the rows that c takes from the i-th pair of pages.
func (g *Grid) window(c *Copy, i int) Window {
	if c.Rows == PerToken {
		return g.Windows[i]
	}
	return Window{Rows: c.Rows}
}

// All yields every grid in packed order.
func (s Step) All() iter.Seq[*Grid] {
	return func(yield func(*Grid) bool) {
		for _, list := range [][]Grid{s.Grids, s.Strided} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Bytes returns how many bytes the step copies.
func (s Step) Bytes() int {
	total := 0
	for g := range s.All() {
		tokens := 0
		for _, w := range g.Windows {
			tokens += w.Rows
		}
		for _, c := range g.Copies {
			if c.Rows == PerToken {
				total += tokens * c.RowBytes
			} else {
				total += len(g.SrcPages) * c.Rows * c.RowBytes
			}
		}
	}
	return total
}

// Hash returns a digest of every address in the step. Two ranks that derived
// the same step get the same digest.
func (s Step) Hash() [sha256.Size]byte {
	text := make([]byte, 0, 4096)
	put := func(values ...int) {
		for _, v := range values {
			text = binary.AppendUvarint(text, uint64(v))
		}
	}
	for g := range s.All() {
		put(len(g.SrcPages), len(g.Windows), len(g.Copies))
		put(g.SrcPages...)
		put(g.DstPages...)
		for _, w := range g.Windows {
			put(w.SrcRow, w.DstRow, w.Rows)
		}
		for _, c := range g.Copies {
			for _, a := range [...]Address{c.Src, c.Dst} {
				put(a.Buffer, a.Base, a.PageStride, a.RowStride)
			}
			put(c.RowBytes, c.Rows, len(c.Field))
			text = append(text, c.Field...)
		}
	}
	return sha256.Sum256(text)
}

// MarshalJSON writes the step's bytes, pieces, grids and strided copies.
func (s Step) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Bytes   int    `json:"bytes"`
		Pieces  int    `json:"pieces"`
		Grids   []Grid `json:"grids"`
		Strided []Grid `json:"strided"`
	}{s.Bytes(), s.Pieces(), append([]Grid{}, s.Grids...), append([]Grid{}, s.Strided...)})
}
