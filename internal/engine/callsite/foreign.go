package callsite

import "unsafe"

// In a C program Go's stack ends at the call from C. A stack is then just that call's [Entry].
var (
	foreign    bool
	lineOf     func(address uintptr) string
	nameOf     func(function int) string
	mainCaller uintptr // the goroutine of the first thread to call
)

// Entry is a call from C.
type Entry struct {
	Address  uintptr // to which it returns; zero for no call
	Function int
}

// UseForeignCallers says that the program is MPI's, and how to find the line of a return address and
// the name of a function. It comes before any capture, and before the rank joins.
func UseForeignCallers(line func(address uintptr) string, name func(function int) string) {
	foreign, lineOf, nameOf = true, line, name
	mainCaller = Goroutine()
}

// IsForeign reports whether the program is MPI's, and so knows calls by MPI's names.
func IsForeign() bool { return foreign }

// callers has each goroutine's call in progress, by hash. If two threads share a slot, a
// report may give one of them no line or the other's, which is not worth a fence in every call.
var callers [1024]struct {
	goroutine uintptr
	Entry
}

func slotOf(goroutine uintptr) int { return int(uint64(goroutine) * 0x9e3779b97f4a7c15 >> 54) }

// EnterFrom notes where the calling goroutine's call came from.
func EnterFrom(entry Entry) {
	g := Goroutine()
	slot := &callers[slotOf(g)]
	slot.goroutine, slot.Entry = g, entry
}

// Caller returns what EnterFrom was given on this goroutine, or zero.
func Caller() Entry { return entryOf(Goroutine()) }

// LastForeignCall names the latest call of the program's main thread and its line, or is empty.
func LastForeignCall() string {
	entry := entryOf(mainCaller)
	if entry.Address == 0 {
		return ""
	}
	return nameOf(entry.Function) + At(lineOf(entry.Address))
}

func entryOf(g uintptr) Entry {
	if slot := &callers[slotOf(g)]; slot.goroutine == g {
		return slot.Entry
	}
	return Entry{}
}

// captureForeign takes the place of a walk up the stack, whose assembly jumps here.
//
//nolint:unused // the linter reads no assembly
func captureForeign(first *uintptr, _ int) {
	entry, words := Caller(), unsafe.Slice(first, 2)
	words[0], words[1] = entry.Address, uintptr(entry.Function)
}

// Function is the name of the MPI function in which the stack was captured, or empty.
func (s *Stack) Function() string {
	if !foreign || s[0] == 0 {
		return ""
	}
	return nameOf(int(s[1]))
}

// Foreign is the file and line before a return address, or else its function, or empty.
func Foreign(address uintptr) string {
	if address == 0 {
		return ""
	}
	return lineOf(address)
}
