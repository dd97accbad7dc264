// Package tail remembers the last lines of a stream, in bounded memory.
package tail

import (
	"strings"
	"sync"
	"unicode"
)

const (
	keepBytes = 4 << 10
	keepLines = 10
)

// Buffer keeps the end of what is written to it. The zero value is ready, and
// it is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	data []byte
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p[max(0, len(p)-keepBytes):]...)
	if len(b.data) > 2*keepBytes {
		b.data = append(b.data[:0], b.data[len(b.data)-keepBytes:]...)
	}
	return len(p), nil
}

// Lines returns the last few lines that are not blank, made safe to print.
func (b *Buffer) Lines() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(b.data[max(0, len(b.data)-keepBytes):])) {
		line = strings.TrimRightFunc(line, unicode.IsSpace)
		line = line[strings.LastIndexByte(line, '\r')+1:] // what a terminal would still show
		if line != "" {
			lines = append(lines, strings.Map(printable, line))
		}
	}
	return lines[max(0, len(lines)-keepLines):]
}

func printable(r rune) rune {
	if r != '\t' && unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}
