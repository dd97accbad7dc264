package memory

import "sync/atomic"

// Watch is a word that another core may change, and the value that it had.
type Watch struct {
	Word  *uint32
	Value uint32
}

// Changed reports whether the word has another value now.
func (w Watch) Changed() bool { return atomic.LoadUint32(w.Word) != w.Value }
