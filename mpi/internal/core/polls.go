package core

import (
	"slices"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Some programs poll millions of times, and entering Go costs several times what a poll should. So in
// a streak of polls that find nothing, the engine names the words of which one must change before
// they can find anything, and C repeats their answers until then. Other calls end the streak.

// Polls is what C reads. The core's main package points it to C's memory.
var Polls = new(abi.Polls)

// answersInARow bounds those that C gives. The poll after them yields the core if others need it.
const answersInARow = 128

var streak struct {
	// length counts the polls up to the latest call, and before those up to the call before it.
	length, before int
	// words is from the engine, before any of the polls whose answers stand. It is empty if none do.
	words   []memory.Watch
	skipped int // polls that the engine has yet to hear of
}

// interruptPolls opens a call. Only one that ends in FoundNothing takes the streak up again.
func interruptPolls() {
	if streak.length|streak.before == 0 {
		return
	}
	if streak.length > 1 && len(streak.words) > 0 {
		streak.skipped += answersInARow - int(Polls.Uses)
	}
	streak.before, streak.length, Polls.Uses = streak.length, 0, 0
}

// FoundNothing ends a poll that has had no effect but to store some ints. It has read no memory of the
// program's but some handles.
func FoundNothing(c *abi.Call, handles []uint32, results ...abi.Out) {
	if threaded || c.Language != abi.LanguageC {
		return
	}
	streak.length = streak.before + 1
	switch {
	case streak.length == 1: // many programs poll once between other calls
		streak.words = streak.words[:0]
		return
	case len(streak.words) == 0 || slices.ContainsFunc(streak.words, memory.Watch.Changed):
		watchEngine()
	default:
		Polls.Add(c, handles, results)
	}
	if len(streak.words) > 0 {
		Polls.Uses = answersInARow
	}
}

// watchEngine withdraws all answers, and gets the words for new ones.
func watchEngine() {
	words, quiet := Endpoint.AppendQuiet(streak.words[:0], streak.skipped)
	if !quiet || len(words) > len(Polls.Words) {
		words = words[:0]
	}
	streak.words, streak.skipped = words, 0
	Polls.Generation++
	Polls.Watched = uint32(copy(Polls.Words[:], words))
}
