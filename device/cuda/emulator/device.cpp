// The device, its context and the texts of errors.
#include "driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

std::recursive_mutex lock;
thread_local CUcontext current;
CUresult fault;

struct CUctx_st { int users; };
constexpr int maxGPUs = 16;
static CUctx_st primaries[maxGPUs];
static int gpus;
static bool initialised;

#define GPU(ordinal) \
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED; \
  if (ordinal < 0 || ordinal >= gpus) return CUDA_ERROR_INVALID_DEVICE

CUresult cuInit(unsigned flags) {
  REQUIRE(flags == 0);
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  const char *wanted = getenv("RANKWIRE_EMULATED_GPUS");
  gpus = wanted ? std::clamp(atoi(wanted), 1, maxGPUs) : 1;
  initialised = !visible || *visible == '0';
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult, const char **name) { return *name = "CUDA_ERROR", CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char **text) { return *text = "refused by the emulator", CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *n) { GPU(0); return *n = gpus, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *gpu, int ordinal) { GPU(ordinal); return *gpu = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int n, CUdevice gpu) { GPU(gpu); return snprintf(name, n, "rankwire emulator"), CUDA_SUCCESS; }
CUresult cuDeviceGetUuid_v2(CUuuid *id, CUdevice gpu) { GPU(gpu); return memset(id, 0xe0 + gpu, sizeof *id), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *n, CUdevice gpu) { GPU(gpu); return *n = capacity, CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice gpu) {
  GPU(gpu);
  switch (which) {
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
  case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
  case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: return *value = 1, CUDA_SUCCESS;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu) {
  GPU(gpu);
  std::lock_guard<std::recursive_mutex> held(lock);
  return primaries[gpu].users++, *context = &primaries[gpu], CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice gpu) {
  GPU(gpu);
  std::lock_guard<std::recursive_mutex> held(lock);
  return primaries[gpu].users ? (primaries[gpu].users--, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (context && (context < primaries || context >= primaries + gpus)) return CUDA_ERROR_INVALID_CONTEXT;
  return current = context, CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current, CUDA_SUCCESS; }
