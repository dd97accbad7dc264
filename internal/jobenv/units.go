package jobenv

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// ParseCount reads a number of ranks or hosts.
func ParseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxSize {
		return 0, fmt.Errorf("count %q: want a number from 1 to %d", text, MaxSize)
	}
	return n, nil
}

// Limit is a duration as people type it: "90s", "1h30m", or bare seconds as
// mpirun takes them. "0" and "never" become a negative value, because zero
// stands for the default.
type Limit time.Duration

// Set implements [flag.Value].
func (l *Limit) Set(text string) error {
	d, err := time.ParseDuration(text)
	if _, bare := strconv.ParseFloat(text, 64); bare == nil {
		d, err = time.ParseDuration(text + "s")
	}
	switch {
	case strings.EqualFold(text, "never") || err == nil && d == 0:
		*l = -1
	case err != nil || d < 0:
		return errors.New("want seconds, or a duration such as 90s or 1h30m")
	default:
		*l = Limit(d)
	}
	return nil
}

// Duration returns the limit as the options hold it.
func (l *Limit) Duration() time.Duration { return time.Duration(*l) }

func (l *Limit) String() string {
	switch {
	case l == nil || *l == 0:
		return ""
	case *l < 0:
		return "never"
	}
	return time.Duration(*l).String()
}

// Type names the value in help.
func (*Limit) Type() string { return "duration" }

// size is a number of bytes, bare or with a binary unit: "4096", "64M" or "1 GiB".
type size int

func (s *size) Set(text string) error {
	n, err := units.RAMInBytes(strings.TrimSpace(text))
	if err != nil || n < 0 || n >= math.MaxInt { // what is too large for the library comes back as either extreme
		return errors.New("want a size such as 65536, 64M or 1G")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string {
	if s == nil || *s == 0 {
		return ""
	}
	return strconv.Itoa(int(*s))
}

// Type names the value in help.
func (*size) Type() string { return "size" }
