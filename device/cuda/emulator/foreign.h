// How a stand-in for another library, such as NCCL, queues a kernel that may wait
// for other GPUs. This header is C, and follows cuda.h.
#pragma once

typedef struct {
  void *data;
  // Called when the kernel is queued, and so at each launch of a graph that has
  // captured it. Its result goes to run.
  long (*queued)(void *data);
  // Runs in the stream's order, on another thread, and may block.
  void (*run)(void *data, long queued);
  // Called when no stream or graph has the kernel any more.
  void (*release)(void *data);
} EmulatorKernel;

#ifdef __cplusplus
extern "C"
#endif
CUresult emulatorLaunch(CUstream stream, const EmulatorKernel *kernel);
