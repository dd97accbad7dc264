//go:build linux && cgo

// The ways between the program's code and Go.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "guest.h"
#include "polls.h"

struct polls rankwire_polls;

static __thread enum { STRANGER, IN_PROGRAM, IN_GO } place __attribute__((tls_model("initial-exec")));

static void adopt(int lasting) {
  rankwire_adopt_thread(lasting);
  place = IN_PROGRAM;
}

void rankwire_mpi_start(int abi, void *symbolic) {
  adopt(1);
  rankwire_mpi_prepare(abi, symbolic);
}

uintptr_t rankwire_mpi_call(uintptr_t call);

static void *call_on_this_thread(void *call) {
  adopt(0);
  return (void *)rankwire_mpi_call((uintptr_t)call);
}

// call_from_handler serves a signal handler that has interrupted a call. MPI forbids that, but
// many programs end so, with MPI_Abort. Go cannot be entered twice, so another thread does it.
static uintptr_t call_from_handler(uintptr_t call) {
  static const char complaint[] = "rankwire: a signal handler has interrupted an MPI call and made another, which cannot go on\n";
  enum { PATIENCE_SECONDS = 5 };
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += PATIENCE_SECONDS;
  pthread_t thread;
  void *result;
  if (!__real_pthread_create(&thread, NULL, call_on_this_thread, (void *)call) && !pthread_timedjoin_np(thread, &result, &deadline))
    return (uintptr_t)result;
  (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
  _exit(1);
}

uintptr_t rankwire_mpi_call(uintptr_t call) {
  if (__builtin_expect(place != IN_PROGRAM, 0)) {
    if (place == IN_GO) return call_from_handler(call);
    adopt(1);
  }
  if (answered((const uintptr_t *)call)) return 0;
  place = IN_GO;
  uintptr_t result = rankwire_mpi_dispatch(call);
  place = IN_PROGRAM;
  return result;
}

// Error handlers are variadic, and other functions do not mind being called as if they were.
uintptr_t rankwire_call_back(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h) {
  int before = place;
  place = IN_PROGRAM;
  uintptr_t result = ((uintptr_t (*)(uintptr_t, ...))function)(a, b, c, d, e, f, g, h);
  place = before;
  return result;
}
