package mailbox

import (
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
)

// AppendQuiet appends words of which one must change before Poll has anything to do. It reports
// false if Poll has something already.
func (m *Mailbox) AppendQuiet(words []memory.Watch) (_ []memory.Watch, quiet bool) {
	for _, r := range m.readers {
		stamp := &r.at(r.slot).stamp
		old := atomic.LoadUint32(stamp)
		if old == r.slot+1 {
			return words, false
		}
		words = append(words, memory.Watch{Word: stamp, Value: old})
	}
	return append(words, memory.Watch{Word: (*uint32)(unsafe.Pointer(m.knock))}), m.broken == nil
}
