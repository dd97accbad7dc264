// Streams, events, graphs and kernels.
#include "driver.h"
#include "foreign.h"
#include "kernel.h"
#include "queue.h"

#include <cstdio>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unistd.h>
#include <vector>

using Work = std::function<void()>;
// A node is called each time it is queued, and returns the work to run then.
struct Node { std::function<Work()> instance; bool blocks; };

struct CUgraph_st { std::vector<Node> nodes; };
struct CUgraphExec_st { std::vector<Node> nodes; };
struct Capture {
  std::vector<CUstream> streams; // the first began it; empty once it has ended
  std::vector<Node> nodes;
};
// Within a capture, after holds the nodes that precede a stream's next one.
struct CUstream_st { bool busy; std::shared_ptr<Capture> capture; std::set<size_t> after; std::shared_ptr<Queue> queue = std::make_shared<Queue>(); };
struct CUevent_st { unsigned flags; bool busy; std::shared_ptr<Capture> capture; std::set<size_t> after; std::shared_ptr<Mark> mark = std::make_shared<Mark>(); };
struct CUfunc_st { emulator::Kernel kernel; };
struct CUmod_st { std::map<std::string, CUfunc_st> functions; };

static std::map<std::string, CUmod_st> &modules() {
  static std::map<std::string, CUmod_st> all;
  return all;
}

void emulator::enrol(const char *module, const char *name, Kernel kernel) { modules()[module].functions[name] = {kernel}; }

static CUresult submit(CUstream s, Node node) {
  if (s->capture) {
    s->after.insert(s->capture->nodes.size());
    s->capture->nodes.push_back(node);
  } else {
    s->busy = true;
    s->queue->push(node.instance(), node.blocks);
  }
  return CUDA_SUCCESS;
}
static CUresult submit(CUstream s, Work work) { return submit(s, Node{[=] { return work; }, false}); }

CUresult emulatorLaunch(CUstream s, const EmulatorKernel *given) {
  ENTER;
  std::shared_ptr<const EmulatorKernel> k(new EmulatorKernel(*given), [](const EmulatorKernel *k) { k->release(k->data), delete k; });
  return submit(s, Node{[k]() -> Work { return [k, ticket = k->queued(k->data)] { k->run(k->data, ticket); }; }, true});
}

// The first query after any work says "not ready", as a GPU's would.
static CUresult query(bool &busy) { return std::exchange(busy, false) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }

CUresult cuStreamCreate(CUstream *s, unsigned flags) { ENTER; REQUIRE(flags == CU_STREAM_NON_BLOCKING); return *s = new CUstream_st{}, CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream s) { ENTER; return delete s, CUDA_SUCCESS; }
CUresult cuStreamQuery(CUstream s) { ENTER; return s->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : !s->queue->idle() ? CUDA_ERROR_NOT_READY : query(s->busy); }

static CUresult copy(CUstream s, CUdeviceptr dst, CUdeviceptr src, size_t n) { return submit(s, [=] { memcpy((void *)dst, (void *)src, n); }); }
CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t n, CUstream s) { ENTER; REQUIRE(accessible(dst, n) && accessible(src, n)); return copy(s, dst, src, n); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t n, CUstream s) { ENTER; REQUIRE(accessible(dst, n)); return copy(s, dst, CUdeviceptr(src), n); }
CUresult cuMemcpyDtoHAsync(void *dst, CUdeviceptr src, size_t n, CUstream s) { ENTER; REQUIRE(accessible(src, n)); return copy(s, CUdeviceptr(dst), src, n); }
CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char v, size_t n, CUstream s) { ENTER; REQUIRE(accessible(dst, n)); return submit(s, [=] { memset((void *)dst, v, n); }); }

CUresult cuEventCreate(CUevent *e, unsigned flags) {
  ENTER;
  REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
  return *e = new CUevent_st{flags}, CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent e) { ENTER; return delete e, CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent e) { ENTER; return e->capture ? CUDA_ERROR_CAPTURED_EVENT : e->mark->pending ? CUDA_ERROR_NOT_READY : query(e->busy); }

CUresult cuEventRecord(CUevent e, CUstream s) {
  ENTER;
  *e = {e->flags, s->busy, s->capture, s->after};
  if (!s->capture) s->queue->record(e->mark);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
  ENTER;
  if ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) return CUDA_ERROR_INVALID_HANDLE;
  return *ms = std::chrono::duration<float, std::milli>(end->mark->time - start->mark->time).count(), CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent e) {
  ENTER;
  REQUIRE(e->flags & CU_EVENT_INTERPROCESS);
  for (int at = 0; at < CU_IPC_HANDLE_SIZE; at += sizeof(pid_t)) *(pid_t *)&handle->reserved[at] = getpid();
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *e, CUipcEventHandle handle) {
  ENTER;
  pid_t exporter = emulator::parameter<pid_t>(handle.reserved);
  REQUIRE(exporter > 0 && !memcmp(handle.reserved, handle.reserved + sizeof exporter, sizeof handle - sizeof exporter));
  if (exporter == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
  return cuEventCreate(e, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
}

CUresult cuStreamWaitEvent(CUstream s, CUevent e, unsigned flags) {
  ENTER;
  REQUIRE(flags == 0);
  if (e->capture && !s->capture && !e->capture->streams.empty()) (s->capture = e->capture)->streams.push_back(s);
  if (e->capture != s->capture) return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  s->queue->wait(e->mark);
  return s->after.insert(e->after.begin(), e->after.end()), CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream s, CUstreamCaptureMode mode) {
  ENTER;
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_RELAXED && !s->capture);
  return s->capture = std::make_shared<Capture>(Capture{{s}}), CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream s, CUgraph *graph) {
  ENTER;
  std::shared_ptr<Capture> capture = s->capture;
  if (!capture || capture->streams[0] != s) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  bool joined = s->after.size() == capture->nodes.size();
  for (CUstream member : std::exchange(capture->streams, {})) member->capture = nullptr, member->after.clear();
  *graph = joined ? new CUgraph_st{capture->nodes} : nullptr;
  return joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph g, unsigned long long flags) { ENTER; REQUIRE(flags == 0); return *exec = new CUgraphExec_st{g->nodes}, CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph g) { ENTER; return delete g, CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec exec) { ENTER; return delete exec, CUDA_SUCCESS; }

CUresult cuGraphLaunch(CUgraphExec exec, CUstream s) {
  ENTER;
  for (Node &node : exec->nodes) submit(s, node);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *options, void **values) {
  ENTER;
  for (auto &[digest, found] : modules())
    if (strstr((const char *)image, digest.c_str())) return *module = &found, CUDA_SUCCESS;
  REQUIRE(n == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  snprintf((char *)values[0], size_t(values[1]), "error: the emulator was not built with the source of this PTX");
  return CUDA_ERROR_INVALID_PTX;
}
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr); }
CUresult cuModuleUnload(CUmodule) { ENTER; return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction *f, CUmodule module, const char *name) {
  ENTER;
  return module->functions.count(name) ? (*f = &module->functions[name], CUDA_SUCCESS) : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threadsY, unsigned threadsZ,
                        unsigned shared, CUstream s, void **parameters, void **extra) {
  ENTER;
  REQUIRE(x > 0 && y > 0 && y < 65536 && z == 1 && threads > 0 && threads <= 1024 && threadsY == 1 && threadsZ == 1);
  REQUIRE(shared <= sizeof emulator::shared && !extra);
  return submit(s, [=, bound = f->kernel(parameters)] {
    memset(emulator::shared, 0xA5, shared);
    if (!emulator::run(bound, {x, y, 1}, {threads, 1, 1})) fault = CUDA_ERROR_LAUNCH_TIMEOUT;
  });
}
