package engine

import "github.com/rankwire/rankwire/internal/memory"

// quietTransport is one whose arrivals show in words of memory.
type quietTransport interface {
	AppendQuiet(words []memory.Watch) (_ []memory.Watch, quiet bool)
}

// AppendQuiet lets a C program poll without entering Go. It appends words such that, while none
// changes and no other call is made, a Test or a Probe that has since found nothing would find nothing
// again and have no work to do. It reports false if there are no such words. Skipped is how many
// polls the program has left out since it last said so.
func (e *Engine) AppendQuiet(words []memory.Watch, skipped int) (_ []memory.Watch, quiet bool) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.polling.polls += int64(skipped)
	if e.links.Unsent() || e.hasLocalWork() {
		return words, false
	}
	for _, t := range e.links.Transports() {
		watched, can := t.(quietTransport)
		if !can {
			return words, false
		}
		if words, quiet = watched.AppendQuiet(words); !quiet {
			return words, false
		}
	}
	return append(words, memory.Watch{Word: &e.ops.news, Value: e.ops.news}), true
}
