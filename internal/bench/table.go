package bench

import (
	"fmt"
	"io"
	"strings"
)

// String is the result as a row of tab-separated values.
func (r Result) String() string {
	return fmt.Sprintf("%s\t%d\t%d\t%.3f", r.Op, r.Ranks, r.Bytes, r.Microseconds)
}

// Bandwidth is the send buffer's size over the time, in GB/s.
func (r Result) Bandwidth() float64 { return float64(r.Bytes) / r.Microseconds / 1e3 }

// PathPrefix starts the line in which a job names the transports or the wire that it times.
const PathPrefix = "path\t"

// Table takes whole lines of a job's output. It collects the rows of results among
// them, and passes those on aligned or as they are.
type Table struct {
	Results []Result
	Path    string // what the results were timed over
	Bus     bool   // add a column of bus bandwidth
	out     io.Writer
	tsv     bool
}

// NewTable returns a Table that writes to out.
func NewTable(out io.Writer, tsv bool) *Table { return &Table{out: out, tsv: tsv} }

func (t *Table) Write(lines []byte) (int, error) {
	for line := range strings.Lines(string(lines)) {
		if path, found := strings.CutPrefix(line, PathPrefix); found {
			t.Path = strings.TrimSpace(path)
			continue
		}
		var r Result
		if _, err := fmt.Sscanf(line, "%s\t%d\t%d\t%g\n", &r.Op, &r.Ranks, &r.Bytes, &r.Microseconds); err == nil {
			t.Results = append(t.Results, r)
			if !t.tsv {
				line = t.align(r)
			} else if t.Bus {
				line = fmt.Sprintf("%v\t%.3f\n", r, r.BusBandwidth())
			}
		}
		if _, err := io.WriteString(t.out, line); err != nil {
			return 0, err
		}
	}
	return len(lines), nil
}

func (t *Table) align(r Result) (text string) {
	row := "%-15s %6v %7s %13s %9s%.0s\n"
	if t.Bus {
		row = "%-15s %6v %7s %13s %9s %9s\n"
	}
	if len(t.Results) == 1 {
		text = fmt.Sprintf(row, "operation", "ranks", "bytes", "microseconds", "GB/s", "bus GB/s")
	}
	rate := "-"
	if r.Bytes > 0 {
		rate = fmt.Sprintf("%.3f", r.Bandwidth())
	}
	return text + fmt.Sprintf(row, r.Op, r.Ranks, FormatSize(r.Bytes), fmt.Sprintf("%.3f", r.Microseconds), rate, fmt.Sprintf("%.3f", r.BusBandwidth()))
}
