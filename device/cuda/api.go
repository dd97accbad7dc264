package cuda

// A function is an entry point of the driver. The names are the exported
// symbols, not the macros of cuda.h: the bare ones are often an older ABI.
// Every one exists in CUDA 11.4.
type function struct {
	name    string
	args    int
	address uintptr
}

var functions []*function

func bind(name string, args int) *function {
	f := &function{name: name, args: args}
	functions = append(functions, f)
	return f
}

var (
	cuInit                    = bind("cuInit", 1)
	cuDriverGetVersion        = bind("cuDriverGetVersion", 1)
	cuGetErrorName            = bind("cuGetErrorName", 2)
	cuGetErrorString          = bind("cuGetErrorString", 2)
	cuDeviceGetCount          = bind("cuDeviceGetCount", 1)
	cuDeviceGet               = bind("cuDeviceGet", 2)
	cuDeviceGetName           = bind("cuDeviceGetName", 3)
	cuDeviceGetUUID           = bind("cuDeviceGetUuid_v2", 2)
	cuDeviceTotalMem          = bind("cuDeviceTotalMem_v2", 2)
	cuDeviceGetAttribute      = bind("cuDeviceGetAttribute", 3)
	cuDevicePrimaryCtxRetain  = bind("cuDevicePrimaryCtxRetain", 2)
	cuDevicePrimaryCtxRelease = bind("cuDevicePrimaryCtxRelease_v2", 1)
	cuCtxSetCurrent           = bind("cuCtxSetCurrent", 1)

	cuMemGetInfo        = bind("cuMemGetInfo_v2", 2)
	cuMemAlloc          = bind("cuMemAlloc_v2", 2)
	cuMemFree           = bind("cuMemFree_v2", 1)
	cuMemHostAlloc      = bind("cuMemHostAlloc", 3)
	cuMemFreeHost       = bind("cuMemFreeHost", 1)
	cuMemAddressReserve = bind("cuMemAddressReserve", 5)
	cuMemAddressFree    = bind("cuMemAddressFree", 2)
	cuMemCreate         = bind("cuMemCreate", 4)
	cuMemRelease        = bind("cuMemRelease", 1)
	cuMemMap            = bind("cuMemMap", 5)
	cuMemUnmap          = bind("cuMemUnmap", 2)
	cuMemSetAccess      = bind("cuMemSetAccess", 4)

	cuMemExportToShareableHandle   = bind("cuMemExportToShareableHandle", 4)
	cuMemImportFromShareableHandle = bind("cuMemImportFromShareableHandle", 3)
	cuIpcGetMemHandle              = bind("cuIpcGetMemHandle", 2)
	cuIpcOpenMemHandle             = bind("cuIpcOpenMemHandle_v2", 3)
	cuIpcCloseMemHandle            = bind("cuIpcCloseMemHandle", 1)
	cuIpcGetEventHandle            = bind("cuIpcGetEventHandle", 2)
	cuIpcOpenEventHandle           = bind("cuIpcOpenEventHandle", 2)

	cuStreamCreate     = bind("cuStreamCreate", 2)
	cuStreamDestroy    = bind("cuStreamDestroy_v2", 1)
	cuStreamQuery      = bind("cuStreamQuery", 1)
	cuStreamWaitEvent  = bind("cuStreamWaitEvent", 3)
	cuEventCreate      = bind("cuEventCreate", 2)
	cuEventDestroy     = bind("cuEventDestroy_v2", 1)
	cuEventRecord      = bind("cuEventRecord", 2)
	cuEventQuery       = bind("cuEventQuery", 1)
	cuEventElapsedTime = bind("cuEventElapsedTime", 3)
	cuMemcpyAsync      = bind("cuMemcpyAsync", 4)
	cuMemcpyHtoDAsync  = bind("cuMemcpyHtoDAsync_v2", 4)
	cuMemcpyDtoHAsync  = bind("cuMemcpyDtoHAsync_v2", 4)
	cuMemsetD8Async    = bind("cuMemsetD8Async", 4)

	cuModuleLoadDataEx  = bind("cuModuleLoadDataEx", 5)
	cuModuleUnload      = bind("cuModuleUnload", 1)
	cuModuleGetFunction = bind("cuModuleGetFunction", 3)
	cuLaunchKernel      = bind("cuLaunchKernel", maxArgs)

	cuStreamBeginCapture = bind("cuStreamBeginCapture_v2", 2)
	cuStreamEndCapture   = bind("cuStreamEndCapture", 2)
	cuGraphInstantiate   = bind("cuGraphInstantiateWithFlags", 3)
	cuGraphDestroy       = bind("cuGraphDestroy", 1)
	cuGraphLaunch        = bind("cuGraphLaunch", 2)
	cuGraphExecDestroy   = bind("cuGraphExecDestroy", 1)
)

const maxArgs = 11

// Constants of cuda.h.
const (
	attributeMultiprocessors = 16
	attributeFileHandles     = 103
	attributeRDMAWithVMM     = 110

	hostAllocPortable   = 1
	hostAllocDeviceMap  = 2
	streamNonBlocking   = 1
	eventDisableTiming  = 2
	eventInterprocess   = 4
	ipcLazyPeerAccess   = 1
	captureModeRelaxed  = 2
	allocationPinned    = 1
	handleTypeFile      = 1
	locationDevice      = 1
	accessReadWrite     = 3
	jitErrorLogBuffer   = 5
	jitErrorLogCapacity = 6
)

// location is CUmemLocation.
type location struct {
	kind, id int32
}

// allocationProperties is CUmemAllocationProp.
type allocationProperties struct {
	kind, handleTypes int32
	location          location
	_                 uintptr
	_                 uint8
	rdmaCapable       uint8
	_                 [6]uint8
}

// accessDescription is CUmemAccessDesc.
type accessDescription struct {
	location location
	flags    int32
}

// ipcHandle is CUipcMemHandle and CUipcEventHandle.
type ipcHandle struct {
	Reserved [64]byte
}
