//go:build cudaheaders

package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/rankwire/rankwire/internal/clib/clibtest"
)

func toolkit(path string) string {
	return filepath.Join(os.Getenv("CUDA_HOME"), "targets/x86_64-linux", path)
}

const prelude = `#include <cuda.h>
#include <stddef.h>
#include <type_traits>
#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
template <class... A> constexpr int arity(CUresult (*)(A...)) { return sizeof...(A); }
template <class... A> constexpr bool words(CUresult (*)(A...)) {
  return ((sizeof(A) <= 8 && !std::is_floating_point_v<A> && !std::is_class_v<A>) && ...);
}
`

// The C++ compiler judges each thing that the bindings assume about cuda.h.
func TestBindingsMatchTheHeader(t *testing.T) {
	var source strings.Builder
	source.WriteString(prelude)
	for _, f := range functions {
		if f == cuEventElapsedTime { // its _v2 needs CUDA 12.8 and takes the same arguments
			fmt.Fprintf(&source, "static_assert(arity(%s) == %d);\n", f.name, f.args)
			continue
		}
		byValue := f == cuIpcOpenMemHandle || f == cuIpcOpenEventHandle
		fmt.Fprintf(&source, "static_assert(arity(%[1]s) == %[2]d && words(%[1]s) != %[3]v);\n", f.name, f.args, byValue)
		fmt.Fprintf(&source, "static_assert(sizeof EXPANDED(%[1]s) == sizeof %[1]q, \"%[1]s is an old ABI\");\n", f.name)
	}
	var properties allocationProperties
	var access accessDescription
	equal := map[string]uintptr{
		"CUDA_SUCCESS":         uintptr(success),
		"CUDA_ERROR_NOT_READY": uintptr(notReady),

		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":                        attributeMultiprocessors,
		"CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED": attributeFileHandles,
		"CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED":     attributeRDMAWithVMM,

		"CU_MEMHOSTALLOC_PORTABLE":                 hostAllocPortable,
		"CU_MEMHOSTALLOC_DEVICEMAP":                hostAllocDeviceMap,
		"CU_STREAM_NON_BLOCKING":                   streamNonBlocking,
		"CU_EVENT_DISABLE_TIMING":                  eventDisableTiming,
		"CU_EVENT_INTERPROCESS":                    eventInterprocess,
		"CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS":       ipcLazyPeerAccess,
		"CU_STREAM_CAPTURE_MODE_RELAXED":           captureModeRelaxed,
		"CU_MEM_ALLOCATION_TYPE_PINNED":            allocationPinned,
		"CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR": handleTypeFile,
		"CU_MEM_LOCATION_TYPE_DEVICE":              locationDevice,
		"CU_MEM_ACCESS_FLAGS_PROT_READWRITE":       accessReadWrite,
		"CU_JIT_ERROR_LOG_BUFFER":                  jitErrorLogBuffer,
		"CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES":       jitErrorLogCapacity,

		"sizeof(CUdevice)":         unsafe.Sizeof(gpu(0)),
		"sizeof(CUresult)":         unsafe.Sizeof(success),
		"sizeof(CUjit_option)":     unsafe.Sizeof(int32(0)),
		"sizeof(CUuuid)":           16,
		"sizeof(CUipcMemHandle)":   unsafe.Sizeof(ipcHandle{}),
		"sizeof(CUipcEventHandle)": unsafe.Sizeof(ipcHandle{}),

		"offsetof(CUmemLocation, id)":                                    unsafe.Offsetof(access.location.id),
		"sizeof(CUmemAccessDesc)":                                        unsafe.Sizeof(access),
		"offsetof(CUmemAccessDesc, flags)":                               unsafe.Offsetof(access.flags),
		"sizeof(CUmemAllocationProp)":                                    unsafe.Sizeof(properties),
		"offsetof(CUmemAllocationProp, requestedHandleTypes)":            unsafe.Offsetof(properties.handleTypes),
		"offsetof(CUmemAllocationProp, location)":                        unsafe.Offsetof(properties.location),
		"offsetof(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)": unsafe.Offsetof(properties.rdmaCapable),
	}
	for code, meaning := range meanings {
		equal["CUDA_ERROR_"+meaning.name] = uintptr(code)
	}
	for expression, value := range equal {
		fmt.Fprintf(&source, "static_assert(%s == %d, %[1]q);\n", expression, value)
	}
	clibtest.Compiles(t, source.String(), "g++", "-std=c++17", "-I", toolkit("include"), "-xc++")
}

func TestNVIDIAsStubExportsEverySymbol(t *testing.T) {
	var names []string
	for _, f := range functions {
		names = append(names, f.name)
	}
	clibtest.Exports(t, toolkit("lib/stubs/libcuda.so"), names)
}
