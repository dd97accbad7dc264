package tracefile

import "sort"

// rows spreads a rank's spans over rows in which they nest, as viewers require; those
// of concurrent goroutines overlap. Each row lists its outermost spans, in order.
type rows [][]interval

type interval struct{ start, end int64 }

// maxRows bounds the search; the last row takes whatever fits nowhere.
const maxRows = 256

// firstAfter returns the index of the first interval that ends after a time.
func firstAfter(row []interval, time int64) int {
	if len(row) == 0 || row[len(row)-1].end <= time {
		return len(row)
	}
	return sort.Search(len(row), func(i int) bool { return row[i].end > time })
}

// find returns the first row in which a span would contain all that it overlaps.
// Spans come in the order in which they end, so inner ones come first.
func (r rows) find(start, end int64) int {
	for number, row := range r {
		i := firstAfter(row, start)
		if i == len(row) || row[i].start >= start && row[len(row)-1].end <= end {
			return number
		}
	}
	return len(r)
}

// place puts a span in the row that find returns.
func (r *rows) place(start, end int64) int {
	number := r.find(start, end)
	if number == maxRows {
		return number
	}
	if number == len(*r) {
		*r = append(*r, nil)
	}
	row := (*r)[number]
	(*r)[number] = append(row[:firstAfter(row, start)], interval{start, max(start, end)})
	return number
}
