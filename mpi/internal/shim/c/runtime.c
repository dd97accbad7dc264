// The hand-written part of the C layer. The generated part that follows it defines ABI and the
// table of symbolic constants.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uintptr_t word;

#define PUBLIC __attribute__((visibility("default")))
#define ALIAS(name, of) PUBLIC extern __typeof__(of) name __attribute__((weak, alias(#of)));
#define CALLER ((word)__builtin_return_address(0))

static void prepare(void (*prepare_core)(int abi, word *symbolic));
static word load_and_dispatch(word *call);

// Go starts only with the first call that needs it, so that a program can fork before MPI_Init.
static word (*dispatch)(word *call) = load_and_dispatch;

static void load(void) {
  Dl_info self;
  char path[PATH_MAX];
  dladdr((void *)load, &self);
  snprintf(path, sizeof path, "%.*s/../librankwire-mpi.so", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
  void *core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!core) {
    fprintf(stderr, "rankwire: cannot load the MPI library: %s\n", dlerror());
    exit(1);
  }
  prepare(dlsym(core, "rankwire_mpi_prepare"));
  __atomic_store_n(&dispatch, dlsym(core, "rankwire_mpi_dispatch"), __ATOMIC_RELEASE);
}

static word load_and_dispatch(word *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return dispatch(call);
}

// A question about the phase has the answer no until Go has started.
static word dispatch_if_loaded(word *call) {
  if (dispatch != load_and_dispatch || !call[2]) return dispatch(call);
  *(int *)call[2] = 0;
  return 0;
}

PUBLIC double PMPI_Wtime(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}
ALIAS(MPI_Wtime, PMPI_Wtime)

PUBLIC double PMPI_Wtick(void) { return 1e-9; }
ALIAS(MPI_Wtick, PMPI_Wtick)

// The predefined callbacks of attributes, which some ABIs export.
static int copy_attribute(word object, int key, void *state, void *in, void **out, int *flag) {
  *out = in;
  *flag = 1;
  return 0;
}

static int drop_attribute(word object, int key, void *state, void *in, void **out, int *flag) {
  *flag = 0;
  return 0;
}

static int delete_attribute(void) { return 0; }
