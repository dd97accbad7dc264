// Package text reads the simulator's input files as editors save them.
package text

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 without a byte order mark, with every line
// ending as \n, and with typographic spaces and minus signs as plain ones.
func Decode(data []byte) string {
	// The decoders replace what they cannot read, so there is no error.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	s := string(decoded)
	// Unlike a strings.Replacer, this only scans a file that needs no change.
	for _, change := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}, {"\u2212", "-"}} {
		s = strings.ReplaceAll(s, change[0], change[1])
	}
	return s
}

// Lines calls parse with each line of a file that holds more than space and a
// # comment, and puts "name:line: " in front of its error.
func Lines(name string, data []byte, parse func(line string) error) error {
	number := 0
	for line := range strings.Lines(Decode(data)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if err := parse(line); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	return nil
}

// NumberLength returns the length of the unsigned decimal number that starts s,
// such as 2, .5 or 1.5e-3, or 0 if there is none.
func NumberLength(s string) int {
	whole := digits(s, 0)
	end := whole
	if end < len(s) && s[end] == '.' {
		end = digits(s, end+1)
	}
	if whole == 0 && end <= 1 {
		return 0
	}
	if end < len(s) && s[end]|0x20 == 'e' {
		start := end + 1
		if start < len(s) && (s[start] == '+' || s[start] == '-') {
			start++
		}
		if stop := digits(s, start); stop > start {
			end = stop
		}
	}
	return end
}

func digits(s string, i int) int {
	for i < len(s) && s[i]-'0' < 10 {
		i++
	}
	return i
}
