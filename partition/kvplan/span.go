package kvplan

import "iter"

// A Span is one contiguous copy.
type Span struct {
	SrcBuffer int `json:"src_buffer"`
	Src       int `json:"src"`
	DstBuffer int `json:"dst_buffer"`
	Dst       int `json:"dst"`
	Bytes     int `json:"bytes"`
}

// touches reports whether next continues s on both sides.
func (s Span) touches(next Span) bool {
	return s.Bytes > 0 && s.SrcBuffer == next.SrcBuffer && s.DstBuffer == next.DstBuffer &&
		s.Src+s.Bytes == next.Src && s.Dst+s.Bytes == next.Dst
}

// row returns one row of what c takes from the i-th pair of pages.
func (g *Grid) row(c *Copy, i, row int) Span {
	w := g.window(c, i)
	return Span{c.Src.Buffer, c.Src.At(g.SrcPages[i], w.SrcRow+row), c.Dst.Buffer, c.Dst.At(g.DstPages[i], w.DstRow+row), c.RowBytes}
}

func (g *Grid) lastRow(c *Copy, i int) Span { return g.row(c, i, g.window(c, i).Rows-1) }

// rows yields every row of the grids, in packed order.
func rows(grids []Grid) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := range grids {
			g := &grids[i]
			for k := range g.Copies {
				for page := range g.SrcPages {
					for row := range g.window(&g.Copies[k], page).Rows {
						if !yield(g.row(&g.Copies[k], page, row)) {
							return
						}
					}
				}
			}
		}
	}
}

// Spans expands the step, in packed order: one span for each page and copy of
// Grids, then the rows of Strided, where neighbours that are adjacent on both
// sides are one span.
func (s Step) Spans() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for span := range rows(s.Grids) {
			if !yield(span) {
				return
			}
		}
		var open Span
		for row := range rows(s.Strided) {
			if open.touches(row) {
				open.Bytes += row.Bytes
				continue
			}
			if open.Bytes > 0 && !yield(open) {
				return
			}
			open = row
		}
		if open.Bytes > 0 {
			yield(open)
		}
	}
}

// Pieces returns how many spans [Step.Spans] yields, without expanding them.
func (s Step) Pieces() int {
	total := 0
	for _, g := range s.Grids {
		total += len(g.SrcPages) * len(g.Copies)
	}
	var last Span
	for i := range s.Strided {
		g := &s.Strided[i]
		// Copies that differ only in where they start have equally many pieces.
		counted := map[Copy]int{}
		for k := range g.Copies {
			c := &g.Copies[k]
			form := *c
			form.Field, form.Src.Buffer, form.Src.Base, form.Dst.Buffer, form.Dst.Base = "", 0, 0, 0, 0
			if _, known := counted[form]; !known {
				counted[form] = g.pieces(c)
			}
			total += counted[form]
			if len(g.SrcPages) == 0 {
				continue
			}
			if last.touches(g.row(c, 0, 0)) {
				total--
			}
			last = g.lastRow(c, len(g.SrcPages)-1)
		}
	}
	return total
}

func (g *Grid) pieces(c *Copy) int {
	total := 0
	for i := range g.SrcPages {
		if c.contiguous() {
			total++
		} else {
			total += g.window(c, i).Rows
		}
		if i > 0 && g.lastRow(c, i-1).touches(g.row(c, i, 0)) {
			total--
		}
	}
	return total
}
