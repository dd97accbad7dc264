package nativetrace

// #cgo LDFLAGS: -ldl
// extern void rankwire_traceback(void *);
// extern void rankwire_symbolize(void *);
// extern void rankwire_prepare_unwinder(void);
import "C"

import "runtime"

func init() {
	C.rankwire_prepare_unwinder()
	runtime.SetCgoTraceback(0, C.rankwire_traceback, nil, C.rankwire_symbolize)
}
