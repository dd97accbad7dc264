package bench

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

// MaxBytes is the largest size.
const MaxBytes = 256 << 20

// ParseSize reads a size such as 8, 64K or 16M.
func ParseSize(text string) (int, error) {
	n, err := units.RAMInBytes(strings.TrimSpace(text))
	if err != nil || n < 1 || n > MaxBytes || n%8 != 0 {
		return 0, fmt.Errorf("size %q: want a multiple of 8 bytes up to 256M, such as 8, 64K or 16M", text)
	}
	return int(n), nil
}

// FormatSize is the inverse of ParseSize.
func FormatSize(bytes int) string {
	switch {
	case bytes > 0 && bytes%(1<<20) == 0:
		return strconv.Itoa(bytes>>20) + "M"
	case bytes > 0 && bytes%(1<<10) == 0:
		return strconv.Itoa(bytes>>10) + "K"
	}
	return strconv.Itoa(bytes)
}
