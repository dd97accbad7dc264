package bench

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxBytes is the largest size.
const MaxBytes = 256 << 20

// ParseSize reads a size such as 8, 64K or 16M.
func ParseSize(text string) (int, error) {
	digits, unit := strings.ToUpper(strings.TrimSpace(text)), 1
	for suffix, bytes := range map[string]int{"K": 1 << 10, "M": 1 << 20} {
		if rest, ok := strings.CutSuffix(digits, suffix); ok && unit == 1 {
			digits, unit = rest, bytes
		}
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || n > MaxBytes/unit || n*unit%8 != 0 {
		return 0, fmt.Errorf("size %q: want a multiple of 8 bytes up to 256M, such as 8, 64K or 16M", text)
	}
	return n * unit, nil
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
