// Package rules holds the argument checks that all devices share.
package rules

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rankwire/rankwire/device"
)

// Invalid returns an error that wraps device.ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", device.ErrInvalid, fmt.Sprintf(format, args...))
}

// Size checks the size of an allocation.
func Size(n int) error {
	if n < 0 {
		return Invalid("cannot allocate %d bytes", n)
	}
	return nil
}

// MaxReservation bounds one reservation.
const MaxReservation = 16 << 40

// Reservation checks the size of a reservation.
func Reservation(n int) error {
	if n <= 0 || n%device.Granule != 0 || n > MaxReservation {
		return Invalid("a reservation of %d bytes is not a positive multiple of 2 MiB, up to 16 TiB", n)
	}
	return nil
}

// Chunk checks the size of the chunks that back a reservation.
func Chunk(n int) error {
	if n <= 0 || n%device.Granule != 0 {
		return Invalid("a chunk of %d bytes is not a positive multiple of 2 MiB", n)
	}
	return nil
}

// Copy checks the two ends of a copy.
func Copy(dst, src device.Buffer) error {
	if dst.Len != src.Len || dst.Len < 0 {
		return Invalid("copy of %d bytes into %d", src.Len, dst.Len)
	}
	if dst.Overlaps(src) {
		return Invalid("copy between %v and %v, which overlap", src, dst)
	}
	return nil
}

// Parameters returns how many parameters k's entry point has in its PTX, or -1
// if the PTX does not declare it.
func Parameters(k *device.Kernel) int {
	text := regexp.MustCompile(`//.*|(?s:/\*.*?\*/)`).ReplaceAllString(k.PTX, "")
	entry := regexp.MustCompile(`\.entry\s+` + regexp.QuoteMeta(strings.ToValidUTF8(k.Name, "?")) + `\s*(\([^)]*\)|[{.])`).FindString(text)
	if entry == "" {
		return -1
	}
	return strings.Count(entry, ".param")
}

// Launch checks a launch of a kernel that has the given number of parameters,
// or -1 if that is not known.
func Launch(k *device.Kernel, parameters int, grid device.Grid, args []device.Arg) error {
	if err := grid.Check(); err != nil {
		return fmt.Errorf("kernel %s: %w", k.Name, err)
	}
	n := 0
	for i, a := range args {
		if a.Indirect {
			continue
		}
		if i != n {
			return Invalid("kernel %s: parameter %d comes after an Indirect range", k.Name, i)
		}
		n++
	}
	if parameters >= 0 && n != parameters {
		return Invalid("kernel %s: %d arguments for the %d parameters in its PTX", k.Name, n, parameters)
	}
	return nil
}

// Errors about events, captures and handles.
var (
	ErrNotTimed      = Invalid("Since needs two Timed events that are recorded and done")
	ErrNotShared     = Invalid("only a Shared event can be exported")
	ErrAlienEvent    = Invalid("the event is from another kind of device")
	ErrAlienGraph    = Invalid("the graph is from another device")
	ErrPageable      = Invalid("a copy with pageable memory cannot be captured")
	ErrSyncCapture   = Invalid("Sync on a stream that is capturing")
	ErrNestedGraphs  = Invalid("Capture or Replay on a stream that is capturing")
	ErrCrossCapture  = Invalid("a wait crosses the boundary of a capture")
	ErrCapturedSync  = Invalid("the event was last recorded within a capture")
	ErrNotExportable = Invalid("only one or more bytes of device memory can be exported")
	ErrStale         = Invalid("what the handle names has been released")
)
