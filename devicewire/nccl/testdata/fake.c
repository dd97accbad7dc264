// A stand-in for libnccl.so.2, compiled against the real nccl.h. Its kernels run
// on the streams of the emulated CUDA driver, and move memory over Unix sockets.
//
// It is as unforgiving as NCCL:
//   - A launch runs on its own thread and reports "in progress", and a call before
//     that has ended is an error.
//   - A kernel whose peer has died or disagrees hangs until it is aborted.
//   - An aborted kernel copies nothing, and its peers' kernels end normally.
//   - Ending a communicator waits until no stream or graph has a kernel of it.
//   - Launches or kernels of two communicators that overlap on a GPU are an error,
//     since NCCL does not promise that both progress.
//
// With -DOLD it is NCCL 2.20, which has no ncclAlltoAll and keeps a launch in the
// state of the calling thread.
//
// FAKE_NCCL_FAULT=KIND:RANK makes one rank misbehave; see fault's callers. With
// FAKE_NCCL_IDLE set, transfers and collectives return at once and do nothing,
// which leaves only the caller's own cost to be timed.
#define _GNU_SOURCE
#include <cuda.h>
#include <foreign.h>
#include <nccl.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_RANKS = 16, MAX_MESSAGES = 8192 };

struct message { bool send; int peer; char *data; size_t bytes; };

// A reduction combines parts, one from each rank, once they have arrived.
struct reduction { char *parts, *result; size_t count; ncclDataType_t type; ncclRedOp_t op; };

// A kernel is one launch: messages, then perhaps a copy and a reduction.
struct kernel {
  ncclComm_t comm;
  cudaStream_t stream;
  int count;
  struct message messages[MAX_MESSAGES], local;
  char *localSource;
  struct reduction reduction;
};

// What a GPU is doing, for any communicator.
struct gpu { CUcontext context; atomic_int launching, running; };

struct ncclComm {
  int rank, size, sockets[MAX_RANKS];
  bool blocking, running, finalized, idle;
  ncclUniqueId id;
  pthread_t thread;
  struct gpu *gpu;
  atomic_int state, aborted, grouping, kernels;
  atomic_long queued, finished; // a communicator's kernels run in the order of their queuing
  struct kernel *next;          // the one being put together
};

static atomic_int live, inits, launches, collectives, aborts, misuses, released;
static __thread int depth;
static __thread ncclComm_t grouped;

static struct gpu *current_gpu(void) {
  static struct gpu gpus[MAX_RANKS];
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  CUcontext context;
  if (cuCtxGetCurrent(&context) || !context) return NULL;
  pthread_mutex_lock(&lock);
  struct gpu *g = gpus;
  while (g->context && g->context != context) g++;
  g->context = context;
  pthread_mutex_unlock(&lock);
  return g;
}

int fakeLive(void) { return live; }
int fakeInits(void) { return inits; }
int fakeLaunches(void) { return launches; }
int fakeCollectives(void) { return collectives; }
int fakeAborts(void) { return aborts; }
int fakeMisuses(void) { return misuses; }
int fakeRelease(void) { return released = 1; }

static bool fault(const char *kind, int rank) {
  char wanted[64];
  snprintf(wanted, sizeof wanted, "%s:%d", kind, rank);
  const char *set = getenv("FAKE_NCCL_FAULT");
  return set && !strcmp(set, wanted);
}

static ncclResult_t misuse(const char *where, const char *what) { return misuses++, fprintf(stderr, "fake NCCL: %s: %s\n", where, what), ncclInvalidUsage; }

#define REQUIRE(condition) \
  if (!(condition)) return misuse(__func__, #condition " is false")

static void *end(ncclComm_t c, ncclResult_t state) {
  c->state = state;
  return NULL;
}

static void *hang(ncclComm_t c) {
  while (!c->aborted) usleep(200);
  return end(c, ncclInternalError);
}

static ncclResult_t start(ncclComm_t c, void *(*work)(void *)) {
#ifdef OLD
  static __thread ncclComm_t launcher;
  REQUIRE(c->blocking || !launcher || launcher == c);
  launcher = c;
#endif
  if (c->running) pthread_join(c->thread, NULL);
  c->state = ncclInProgress;
  c->running = !c->blocking;
  if (c->blocking) return work(c), c->state;
  pthread_create(&c->thread, NULL, work, c);
  return ncclInProgress;
}

#ifdef OLD
ncclResult_t ncclGetVersion(int *version) { return *version = NCCL_VERSION(2, 20, 5), ncclSuccess; }
#else
ncclResult_t ncclGetVersion(int *version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
#endif
const char *ncclGetErrorString(ncclResult_t r) { return r == ncclRemoteError ? "remote process exited" : "fake failure"; }
const char *ncclGetLastError(ncclComm_t comm) { return "fake detail"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  if (fault("id-error", 0)) return ncclSystemError;
  return getrandom(id, sizeof *id, 0) == sizeof *id ? ncclSuccess : ncclSystemError;
}

// The address depends on every byte of the id, so a damaged id meets nobody.
static struct sockaddr_un named(ncclComm_t c, const char *kind, int rank) {
  struct sockaddr_un a = {.sun_family = AF_UNIX};
  unsigned long h = 0;
  for (int i = 0; i < NCCL_UNIQUE_ID_BYTES; i++) h = h * 1099511628211ul + (unsigned char)c->id.internal[i];
  snprintf(a.sun_path + 1, sizeof a.sun_path - 1, "fake-nccl-%s-%lx-%d", kind, h, rank);
  return a;
}

static struct sockaddr_un address(ncclComm_t c, int rank) { return named(c, "rank", rank); }

static void *meet(void *comm) {
  ncclComm_t c = comm;
  if (fault("init-hang", c->rank)) return hang(c);
  if (fault("init-die", c->rank)) kill(getpid(), SIGKILL);
  if (fault("init-error", c->rank)) return end(c, ncclSystemError);
  struct sockaddr_un a = address(c, c->rank);
  int listener = c->sockets[c->rank] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(listener, (void *)&a, sizeof a) || listen(listener, MAX_RANKS)) return end(c, ncclSystemError);
  for (int peer = 0; peer < c->rank; peer++) {
    a = address(c, peer);
    c->sockets[peer] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (; connect(c->sockets[peer], (void *)&a, sizeof a); usleep(200))
      if (c->aborted) return hang(c);
    send(c->sockets[peer], &c->rank, sizeof c->rank, MSG_NOSIGNAL);
  }
  for (int missing = c->size - c->rank - 1, peer; missing > 0;) {
    if (c->aborted) return hang(c);
    if (poll(&(struct pollfd){listener, POLLIN}, 1, 1) < 1) continue;
    int s = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (recv(s, &peer, sizeof peer, MSG_WAITALL) != sizeof peer) return close(s), hang(c);
    c->sockets[peer] = s, missing--;
  }
  return end(c, ncclSuccess);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank, ncclConfig_t *config) {
  REQUIRE(config->magic == NCCL_API_MAGIC && config->size <= sizeof *config && config->version <= NCCL_VERSION_CODE);
  REQUIRE(config->maxCTAs == NCCL_CONFIG_UNDEF_INT && config->minCTAs == NCCL_CONFIG_UNDEF_INT && !config->netName);
  REQUIRE(0 <= rank && rank < nranks && nranks <= MAX_RANKS && current_gpu());
  ncclComm_t c = *comm = calloc(1, sizeof *c);
  c->rank = rank, c->size = nranks, c->id = id, c->gpu = current_gpu(), c->idle = getenv("FAKE_NCCL_IDLE");
  c->blocking = getenv("NCCL_COMM_BLOCKING") ? atoi(getenv("NCCL_COMM_BLOCKING")) : config->blocking;
  memset(c->sockets, -1, sizeof c->sockets);
  live++, inits++;
  return start(c, meet);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId id, int rank) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  return ncclCommInitRankConfig(comm, nranks, id, rank, &config);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t c, ncclResult_t *state) {
  REQUIRE(!c->aborted && (c->blocking || !c->grouping));
  return *state = c->state == ncclSuccess && fault("async-error", c->rank) ? ncclRemoteError : c->state, ncclSuccess;
}

static size_t size_of(ncclDataType_t t) {
  if (t == ncclInt8 || t == ncclUint8) return 1;
  if (t == ncclFloat16 || t == ncclBfloat16) return 2;
  return t == ncclInt32 || t == ncclUint32 || t == ncclFloat32 ? 4 : 8;
}

union word { uint32_t bits; float value; };
static float widen(uint16_t bfloat) { return (union word){.bits = (uint32_t)bfloat << 16}.value; }
static uint16_t narrow(float value) {
  uint32_t bits = (union word){.value = value}.bits;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define APPLY(op, x, y) (op == ncclSum || op == ncclAvg ? x + y : op == ncclProd ? x * y : (op == ncclMax) == (x > y) ? x : y)
#define CASE(name, T) \
  case name: ((T *)r->parts)[i] = APPLY(r->op, ((T *)r->parts)[i], ((T *)r->parts)[j]); break

static void combine(struct reduction *r, size_t i, size_t j) {
  switch (r->type) {
    CASE(ncclInt8, int8_t); CASE(ncclUint8, uint8_t); CASE(ncclInt32, int32_t); CASE(ncclUint32, uint32_t);
    CASE(ncclInt64, int64_t); CASE(ncclUint64, uint64_t);
    CASE(ncclFloat16, _Float16); CASE(ncclFloat32, float); CASE(ncclFloat64, double);
  case ncclBfloat16: {
    uint16_t *halves = (uint16_t *)r->parts;
    halves[i] = narrow(APPLY(r->op, widen(halves[i]), widen(halves[j])));
    break;
  }
  default: abort();
  }
}

static void average(struct reduction *r, size_t i, int ranks) {
  uint16_t *halves = (uint16_t *)r->parts;
  switch (r->type) {
  case ncclFloat16: ((_Float16 *)r->parts)[i] /= ranks; break;
  case ncclFloat32: ((float *)r->parts)[i] /= ranks; break;
  case ncclFloat64: ((double *)r->parts)[i] /= ranks; break;
  case ncclBfloat16: halves[i] = narrow(widen(halves[i]) / ranks); break;
  default: abort();
  }
}

// A rank whose kernel was aborted leaves a socket of this name until it exits.
static bool was_aborted(ncclComm_t c, int rank) {
  struct sockaddr_un a = named(c, "aborted", rank);
  int s = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  bool found = !connect(s, (void *)&a, sizeof a);
  return close(s), found;
}

// Moves a kernel's messages, and returns false if it was aborted first.
static bool carry(struct kernel *k) {
  ncclComm_t c = k->comm;
  size_t *done = calloc(k->count + 1, sizeof *done);
  while (!c->aborted) {
    struct pollfd waits[2 * MAX_RANKS];
    bool busy[MAX_RANKS][2] = {0}, stuck = fault("kernel-hang", c->rank);
    int waiting = 0;
    for (int i = 0; i < k->count && !stuck; i++) {
      struct message *m = &k->messages[i];
      if (done[i] == m->bytes || busy[m->peer][m->send]) continue;
      int s = c->sockets[m->peer];
      ssize_t n = m->send ? send(s, m->data + done[i], m->bytes - done[i], MSG_DONTWAIT | MSG_NOSIGNAL)
                          : recv(s, m->data + done[i], m->bytes - done[i], MSG_DONTWAIT);
      if (n > 0) done[i] += n;
      else if (n < 0 && errno == EAGAIN) ;
      else if (was_aborted(c, m->peer)) done[i] = m->bytes;
      else stuck = true;
      if (done[i] < m->bytes) busy[m->peer][m->send] = true, waits[waiting++] = (struct pollfd){s, m->send ? POLLOUT : POLLIN};
    }
    if (stuck) usleep(200);
    else if (waiting) poll(waits, waiting, 1);
    else return free(done), true;
  }
  return free(done), false;
}

static long queued(void *kernel) { return ((struct kernel *)kernel)->comm->queued++; }

static void run(void *kernel, long position) {
  struct kernel *k = kernel;
  ncclComm_t c = k->comm;
  while (c->finished != position) usleep(50);
  if (c->gpu->running++) c->state = misuse("a kernel", "it runs beside one of another communicator");
  if (k->local.bytes) memmove(k->local.data, k->localSource, k->local.bytes);
  struct reduction *r = &k->reduction;
  if (!carry(k)) {
    struct sockaddr_un a = named(c, "aborted", c->rank);
    int s = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bind(s, (void *)&a, sizeof a)) close(s); // an earlier kernel has it
    for (int peer = 0; peer < c->size; peer++) shutdown(c->sockets[peer], SHUT_RDWR);
  } else if (r->parts) {
    for (size_t j = r->count; j < r->count * c->size; j++) combine(r, j % r->count, j);
    for (size_t i = 0; i < r->count && r->op == ncclAvg; i++) average(r, i, c->size);
    memcpy(r->result, r->parts, r->count * size_of(r->type));
  }
  c->gpu->running--, c->finished++;
}

static void discard(void *kernel) {
  struct kernel *k = kernel;
  k->comm->kernels--;
  free(k->reduction.parts), free(k);
}

static void *launch(void *comm) {
  ncclComm_t c = comm;
  if (fault("launch-hang", c->rank)) return hang(c);
  if (fault("launch-error", c->rank)) return end(c, ncclRemoteError);
  if (fault("launch-crash", c->rank)) *(volatile int *)NULL = 0;
  if (fault("launch-die", c->rank)) kill(getpid(), SIGKILL);
  bool alone = !c->gpu->launching++;
  struct kernel *k = c->next;
  c->next = NULL, c->kernels++;
  CUresult failed = cuCtxSetCurrent(c->gpu->context) || emulatorLaunch(k->stream, &(EmulatorKernel){k, queued, run, discard});
  c->gpu->launching--;
  if (!alone) return end(c, misuse("a launch", "another communicator is launching on this GPU"));
  int pending = ncclInProgress; // the kernel may have failed already
  atomic_compare_exchange_strong(&c->state, &pending, failed ? ncclUnhandledCudaError : ncclSuccess);
  return NULL;
}

static struct kernel *next_kernel(ncclComm_t c, cudaStream_t s) {
  if (!c->next) c->next = calloc(1, sizeof *c->next);
  return c->next->comm = c, c->next->stream = s, c->next;
}

static ncclResult_t post(ncclComm_t c, cudaStream_t s, bool send, const void *data, size_t bytes, int peer) {
  struct kernel *k = next_kernel(c, s);
  REQUIRE(c->state == ncclSuccess && !c->finalized && k->count < MAX_MESSAGES);
  REQUIRE(0 <= peer && peer < c->size && peer != c->rank && data && bytes > 0);
  k->messages[k->count++] = (struct message){send, peer, (char *)data, bytes};
  return ncclSuccess;
}

ncclResult_t ncclGroupStart(void) { return depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd(void) {
  REQUIRE(depth == 1);
  ncclComm_t c = grouped;
  depth = 0, grouped = NULL;
  if (c) c->grouping = 0;
  return c ? launches++, start(c, launch) : ncclSuccess;
}

// Sends and receives outside a group can deadlock, so here they are refused.
ncclResult_t ncclSend(const void *src, size_t count, ncclDataType_t type, int peer, ncclComm_t c, cudaStream_t s) {
  REQUIRE(depth == 1 && s);
  if (c->idle) return ncclSuccess;
  if (fault("send-error", c->rank)) return ncclInvalidArgument;
  c->grouping = 1;
  if (fault("slow-group", c->rank)) usleep(2000);
  return post(grouped = c, s, true, src, count * size_of(type), peer);
}

ncclResult_t ncclRecv(void *dst, size_t count, ncclDataType_t type, int peer, ncclComm_t c, cudaStream_t s) {
  REQUIRE(depth == 1 && s);
  return c->idle ? ncclSuccess : post(grouped = c, s, false, dst, count * size_of(type), peer);
}

enum { ALL = -1 };

// collect moves blocks from some ranks to some ranks. A step of 0 uses one block for all peers.
static ncclResult_t collect(ncclComm_t c, cudaStream_t s, size_t bytes, const char *src, size_t src_step, int from, char *dst, size_t dst_step, int to) {
  REQUIRE(depth == 0 && s && c->state == ncclSuccess);
  if (c->idle) return ncclSuccess;
  struct kernel *k = next_kernel(c, s);
  for (int peer = 0; peer < c->size; peer++) {
    bool sends = (from == ALL || from == c->rank) && (to == ALL || to == peer);
    bool receives = (from == ALL || from == peer) && (to == ALL || to == c->rank);
    if (peer == c->rank) {
      if (sends) k->local = (struct message){.data = dst + peer * dst_step, .bytes = bytes}, k->localSource = (char *)src + peer * src_step;
      continue;
    }
    REQUIRE(!sends || !post(c, s, true, src + peer * src_step, bytes, peer));
    REQUIRE(!receives || !post(c, s, false, dst + peer * dst_step, bytes, peer));
  }
  return launches++, collectives++, start(c, launch);
}

static ncclResult_t reduce(const void *src, bool scatter, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t c, cudaStream_t s) {
  REQUIRE(op <= ncclAvg && type <= ncclBfloat16 && c->state == ncclSuccess);
  if (c->idle) return ncclSuccess;
  size_t bytes = count * size_of(type);
  struct reduction *r = &next_kernel(c, s)->reduction;
  if (root == ALL || root == c->rank) *r = (struct reduction){malloc(bytes * c->size), dst, count, type, op};
  return collect(c, s, bytes, src, scatter * bytes, ALL, r->parts, bytes, root);
}

ncclResult_t ncclAllReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t c, cudaStream_t s) {
  return reduce(src, false, dst, count, type, op, ALL, c, s);
}

ncclResult_t ncclReduce(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t c, cudaStream_t s) {
  return reduce(src, false, dst, count, type, op, root, c, s);
}

ncclResult_t ncclReduceScatter(const void *src, void *dst, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t c, cudaStream_t s) {
  return reduce(src, true, dst, count, type, op, ALL, c, s);
}

ncclResult_t ncclBroadcast(const void *src, void *dst, size_t count, ncclDataType_t type, int root, ncclComm_t c, cudaStream_t s) {
  return collect(c, s, count * size_of(type), src, 0, root, dst, 0, ALL);
}

ncclResult_t ncclAllGather(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t c, cudaStream_t s) {
  return collect(c, s, count * size_of(type), src, 0, ALL, dst, count * size_of(type), ALL);
}

#ifndef OLD
ncclResult_t ncclAlltoAll(const void *src, void *dst, size_t count, ncclDataType_t type, ncclComm_t c, cudaStream_t s) {
  size_t bytes = count * size_of(type);
  return collect(c, s, bytes, src, bytes, ALL, dst, bytes, ALL);
}
#endif

static void *flush(void *comm) {
  ncclComm_t c = comm;
  do usleep(1000);
  while (c->kernels && !c->aborted);
  return end(c, ncclSuccess);
}

ncclResult_t ncclCommFinalize(ncclComm_t c) {
  REQUIRE(c->state == ncclSuccess && !c->finalized && !c->aborted);
  return c->finalized = true, start(c, flush);
}

// The communicator is never freed, so that a later use is seen as a misuse.
static ncclResult_t release(ncclComm_t c) {
  c->aborted = 1;
  if (c->running) pthread_join(c->thread, NULL);
  while (c->state == ncclInProgress || c->kernels) usleep(200);
  for (int peer = 0; peer < c->size; peer++) close(c->sockets[peer]);
  c->state = ncclInvalidUsage;
  return live--, ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t c) {
  REQUIRE(c->finalized && c->state == ncclSuccess && !c->aborted);
  return release(c);
}

ncclResult_t ncclCommAbort(ncclComm_t c) {
  REQUIRE(!c->aborted);
  while (fault("abort-hang", c->rank) && !atomic_exchange(&released, 0)) usleep(200);
  return aborts++, release(c);
}
