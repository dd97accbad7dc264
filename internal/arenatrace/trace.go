// Package arenatrace reads, generates and replays traces of device allocations.
package arenatrace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a trace.
const (
	MaxBytes  = 1 << 44 // live at once
	MaxEvents = 50_000_000
	maxLine   = 4096
)

// An Event allocates or frees the block in a slot.
type Event struct {
	Slot  int32 // below Trace.Slots; reused once its block is freed
	Line  int32 // in the file
	Bytes int   // negative for a free
}

// A Trace is a sequence of allocations and frees in which every free has its
// allocation. Blocks may be left at the end.
type Trace struct {
	Events   []Event
	Slots    int
	PeakLive int

	live  int
	sizes []int
	spare []int32
}

func (t *Trace) alloc(n int, line int32) (slot int32) {
	if last := len(t.spare) - 1; last >= 0 {
		slot, t.spare = t.spare[last], t.spare[:last]
	} else {
		slot, t.sizes = int32(t.Slots), append(t.sizes, 0)
		t.Slots++
	}
	t.sizes[slot] = n
	t.live += n
	t.PeakLive = max(t.PeakLive, t.live)
	t.Events = append(t.Events, Event{slot, line, n})
	return slot
}

func (t *Trace) free(slot, line int32) {
	t.live -= t.sizes[slot]
	t.spare = append(t.spare, slot)
	t.Events = append(t.Events, Event{slot, line, -1})
}

// Parse reads a trace: text, plain or gzipped, in which "a ID BYTES" allocates
// and "f ID" frees. An ID is any word, and may be used again after its free.
// Blank lines and comments, from "#" on, are skipped.
func Parse(r io.Reader) (*Trace, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		r = unzipped
	}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	lines.Split(scanLine)

	t, slots, line := &Trace{}, map[string]int32{}, int32(0)
	for lines.Scan() {
		line++
		if line > MaxEvents {
			return nil, fmt.Errorf("more than %d lines", MaxEvents)
		}
		text, _, _ := strings.Cut(lines.Text(), "#")
		if err := t.parseLine(strings.Fields(text), slots, line); err != nil {
			if lines.Err() != nil {
				break // the line was cut short by that error
			}
			return nil, fmt.Errorf("line %d, %.60q: %w", line, text, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d bytes", line+1, maxLine)
	case err != nil:
		return nil, fmt.Errorf("after line %d: %w", line, err)
	case len(t.Events) == 0:
		return nil, errors.New("no allocations")
	}
	return t, nil
}

// scanLine is [bufio.ScanLines], with a lone CR ending a line too.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && data[i] == '\r' && i+1 < len(data) && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (t *Trace) parseLine(words []string, slots map[string]int32, line int32) error {
	switch {
	case len(words) == 0:
	case len(words) == 3 && strings.EqualFold(words[0], "a"):
		n, err := strconv.Atoi(words[2])
		if errors.Is(err, strconv.ErrSyntax) || n < 0 {
			return errors.New("the size must be a whole number of bytes, in plain digits")
		}
		if n > MaxBytes-t.live {
			return fmt.Errorf("more than %d bytes would be live", MaxBytes)
		}
		if _, live := slots[words[1]]; live {
			return errors.New("that ID is already allocated")
		}
		slots[words[1]] = t.alloc(n, line)
	case len(words) == 2 && strings.EqualFold(words[0], "f"):
		slot, live := slots[words[1]]
		if !live {
			return errors.New("that ID is not allocated")
		}
		delete(slots, words[1])
		t.free(slot, line)
	default:
		return errors.New(`want "a ID BYTES" or "f ID"`)
	}
	return nil
}
