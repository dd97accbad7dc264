package callsite

// In a C program Go's stack ends at the call from C. A stack is then just the address to which
// that call returns.

var (
	foreign bool
	lineOf  func(address uintptr) string
)

// UseForeignCallers says that the program is not in Go, and how to find the line of a return
// address. It comes before any capture.
func UseForeignCallers(line func(address uintptr) string) { foreign, lineOf = true, line }

// callers has the address of each goroutine's call in progress, by hash. If two threads share a
// slot, a report may give one of them no line or the other's, which is not worth a fence in every call.
var callers [1024]struct{ goroutine, address uintptr }

func slotOf(goroutine uintptr) int { return int(uint64(goroutine) * 0x9e3779b97f4a7c15 >> 54) }

// EnterFrom notes where the calling goroutine's call came from.
func EnterFrom(address uintptr) {
	g := Goroutine()
	slot := &callers[slotOf(g)]
	slot.goroutine, slot.address = g, address
}

// Caller returns what EnterFrom was given on this goroutine, or 0.
func Caller() uintptr {
	g := Goroutine()
	if slot := &callers[slotOf(g)]; slot.goroutine == g {
		return slot.address
	}
	return 0
}

func captureForeign(first *uintptr, _ int) { *first = Caller() }

// Foreign is the file and line before a return address, or else its function, or empty.
func Foreign(address uintptr) string {
	if address == 0 {
		return ""
	}
	return lineOf(address)
}
