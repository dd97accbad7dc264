// A stand-in for libcuda.so.1 that is compiled against the real cuda.h, so its
// symbols and parameters are the driver's. It refuses what the driver's
// reference says the driver refuses. Work runs when it is queued, unless it is
// behind a kernel of another library; see queue.h. RANKWIRE_EMULATED_GPUS sets the
// number of GPUs, which share their memory.
#pragma once
#include <cuda.h>
#include <mutex>

constexpr size_t capacity = size_t(8) << 30;

extern std::recursive_mutex lock;
extern thread_local CUcontext current;
extern CUresult fault;

// Begins every call that needs a context.
#define ENTER \
  std::lock_guard<std::recursive_mutex> held(lock); \
  if (!current) return CUDA_ERROR_INVALID_CONTEXT; \
  if (fault) return fault
#define REQUIRE(condition) \
  if (!(condition)) return CUDA_ERROR_INVALID_VALUE

// Reports whether n bytes at p are accessible device or pinned memory.
bool accessible(CUdeviceptr p, size_t n);
