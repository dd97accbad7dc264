package cuda

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/clib"
)

const library = "libcuda.so.1"

// These take a 64-byte struct by value, which only purego's reflection can pass.
var (
	openMemoryHandle func(ptr *uint64, h ipcHandle, flags uint32) int32
	openEventHandle  func(event *uintptr, h ipcHandle) int32
)

// load opens and initialises the driver, which creates no context.
var load = sync.OnceValue(func() error {
	lib, err := clib.Open(library, purego.RTLD_GLOBAL)
	if err != nil {
		return unavailable(library, err)
	}
	for _, f := range functions {
		f.address, err = lib.Symbol(f.name)
		if err != nil {
			return unavailable(f.name+" in "+library, fmt.Errorf("the driver must support CUDA 12: %w", err))
		}
	}
	purego.RegisterFunc(&openMemoryHandle, cuIpcOpenMemHandle.address)
	purego.RegisterFunc(&openEventHandle, cuIpcOpenEventHandle.address)
	if err := cuInit.call(0); err != nil {
		return unavailable(visibleGPUs(), err)
	}
	return nil
})

func unavailable(sought string, cause error) error {
	return &device.UnavailableError{Kind: device.CUDA, Sought: []string{sought}, Cause: cause}
}

var argumentLists = sync.Pool{New: func() any { return new([maxArgs]uintptr) }}

// invoke calls f and allocates nothing. No argument may be the address of Go
// memory that can move or be collected.
func (f *function) invoke(args ...uintptr) result {
	if len(args) != f.args {
		panic(fmt.Sprintf("cuda: %s takes %d arguments, not %d", f.name, f.args, len(args)))
	}
	list := argumentLists.Get().(*[maxArgs]uintptr)
	r, _, _ := purego.SyscallN(f.address, list[:copy(list[:], args)]...)
	argumentLists.Put(list)
	return result(r)
}

// call calls a function that needs no context. Arguments may be pointers to Go
// memory, converted in the call's argument list.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error { return f.check(f.invoke(args...)) }

func (f *function) check(r result) error {
	if r == success {
		return nil
	}
	return &Error{Function: f.name, Code: int(r)}
}

// result is CUresult.
type result int32

const (
	success  result = 0
	notReady result = 600
)

// Error is a failure that the driver reported. It wraps the error of package
// device that its code amounts to, if there is one.
type Error struct {
	Function string
	Code     int // the CUresult
}

func (e *Error) Error() string {
	var name, text *byte
	if cuGetErrorString.address == 0 || cuGetErrorName.call(uintptr(e.Code), uintptr(unsafe.Pointer(&name))) != nil ||
		cuGetErrorString.call(uintptr(e.Code), uintptr(unsafe.Pointer(&text))) != nil {
		return fmt.Sprintf("%s: CUDA error %d", e.Function, e.Code)
	}
	return fmt.Sprintf("%s: %s (%s, %d)", e.Function, unix.BytePtrToString(text), unix.BytePtrToString(name), e.Code)
}

// Unwrap classifies the code.
func (e *Error) Unwrap() error { return meanings[e.Code].class }

// meanings classifies the codes that callers can act on.
var meanings = map[int]struct {
	name  string // in cuda.h, after CUDA_ERROR_
	class error
}{
	1:   {"INVALID_VALUE", device.ErrInvalid},
	2:   {"OUT_OF_MEMORY", device.ErrOutOfMemory},
	200: {"INVALID_IMAGE", device.ErrInvalid},
	209: {"NO_BINARY_FOR_GPU", device.ErrUnsupported},
	214: {"ECC_UNCORRECTABLE", device.ErrFault},
	217: {"PEER_ACCESS_UNSUPPORTED", device.ErrUnsupported},
	218: {"INVALID_PTX", device.ErrInvalid},
	220: {"NVLINK_UNCORRECTABLE", device.ErrFault},
	221: {"JIT_COMPILER_NOT_FOUND", device.ErrUnsupported},
	222: {"UNSUPPORTED_PTX_VERSION", device.ErrUnsupported},
	226: {"CONTAINED", device.ErrFault},
	400: {"INVALID_HANDLE", device.ErrInvalid},
	500: {"NOT_FOUND", device.ErrInvalid},
	700: {"ILLEGAL_ADDRESS", device.ErrFault},
	701: {"LAUNCH_OUT_OF_RESOURCES", device.ErrInvalid},
	702: {"LAUNCH_TIMEOUT", device.ErrFault},
	710: {"ASSERT", device.ErrFault},
	714: {"HARDWARE_STACK_ERROR", device.ErrFault},
	715: {"ILLEGAL_INSTRUCTION", device.ErrFault},
	716: {"MISALIGNED_ADDRESS", device.ErrFault},
	717: {"INVALID_ADDRESS_SPACE", device.ErrFault},
	718: {"INVALID_PC", device.ErrFault},
	719: {"LAUNCH_FAILED", device.ErrFault},
	721: {"TENSOR_MEMORY_LEAK", device.ErrFault},
	801: {"NOT_SUPPORTED", device.ErrUnsupported},
	810: {"MPS_CLIENT_TERMINATED", device.ErrFault},
	900: {"STREAM_CAPTURE_UNSUPPORTED", device.ErrInvalid},
	901: {"STREAM_CAPTURE_INVALIDATED", device.ErrInvalid},
	904: {"STREAM_CAPTURE_UNJOINED", device.ErrInvalid},
	905: {"STREAM_CAPTURE_ISOLATION", device.ErrInvalid},
	907: {"CAPTURED_EVENT", device.ErrInvalid},
	911: {"EXTERNAL_DEVICE", device.ErrFault},
}
