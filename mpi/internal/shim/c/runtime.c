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
#include <unistd.h>

typedef uintptr_t word;

#define PUBLIC __attribute__((visibility("default")))
#define ALIAS(name, of) PUBLIC extern __typeof__(of) name __attribute__((weak, alias(#of)));
#define CALLER ((word)__builtin_return_address(0))

static void prepare(void (*prepare_core)(int abi, word *symbolic));
static word load_and_dispatch(word *call);

// Go starts only with the first call that needs it, so that a program can fork before MPI_Init.
static word (*dispatch)(word *call) = load_and_dispatch;

// By this name the launcher's audit module tells the library from another MPI.
PUBLIC const char rankwire_shim = 0;

// The build defines CORE, the core's path from this file's directory.
static char core_path[PATH_MAX + sizeof CORE];
static pid_t loaded_by;

// The loader's name for this file may be relative, and the program may change its directory.
__attribute__((constructor)) static void locate_core(void) {
  Dl_info self;
  char *slash = NULL;
  if (dladdr((void *)locate_core, &self) && realpath(self.dli_fname, core_path)) slash = strrchr(core_path, '/');
  strcpy(slash ? slash + 1 : core_path, CORE);
}

static void die(const char *fault, const char *detail) {
  fprintf(stderr, "rankwire: %s: %s\n", fault, detail);
  fflush(NULL);
  _exit(1); // What the program has registered with atexit may call MPI.
}

static void load(void) {
  static const char fault[] = "cannot load the MPI library";
  if (dlopen(core_path, RTLD_NOW | RTLD_NOLOAD)) die(fault, "this process already uses it through another MPI's ABI");
  void *core = dlopen(core_path, RTLD_NOW | RTLD_LOCAL);
  if (!core) die(fault, dlerror());
  void *start = dlsym(core, "rankwire_mpi_start"), *call = dlsym(core, "rankwire_mpi_call");
  if (!start || !call) die(fault, "its files are of different versions");
  prepare(start);
  loaded_by = getpid();
  __atomic_store_n(&dispatch, call, __ATOMIC_RELEASE);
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
  if (call[0] >> 32 && call[3]) *(int *)call[3] = 0; // Fortran's error code
  return 0;
}

// Go's threads do not follow a fork, so a child would wait for them for ever.
static int forked(void) { return dispatch != load_and_dispatch && loaded_by != getpid(); }

static word dispatch_init(word *call) {
  if (forked()) die("MPI_Init", "this process was forked after a call of MPI; fork before any but MPI_Initialized and MPI_Finalized");
  return dispatch(call);
}

// A child that exits may run what its parent has registered with atexit.
static word dispatch_finalize(word *call) { return forked() ? 0 : dispatch(call); }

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
