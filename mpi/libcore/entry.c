//go:build linux && cgo

// The ways between the program's code and Go.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "guest.h"
#include "polls.h"

struct polls rankwire_polls;
int rankwire_abort_id;

// This is abi.Call.
struct call {
  int32_t id, fortran;
  uintptr_t caller, args[];
};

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

// finishes_aside runs a call on a new thread, and reports whether it has returned in time.
static int finishes_aside(void *(*body)(void *), struct call *call, int seconds, void **result) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += seconds;
  pthread_t thread;
  return !__real_pthread_create(&thread, NULL, body, call) && !pthread_timedjoin_np(thread, result, &deadline);
}

static void *flush_and_call(void *call) {
  fflush(NULL);
  return call_on_this_thread(call);
}

// abort_from_handler needs nothing back from Go, where the interrupted call may hold any lock. Telling the
// job takes milliseconds, so whatever has not ended the process after a second never will.
static void abort_from_handler(struct call *call) {
  int code = call->fortran ? *(int *)call->args[1] : (int)call->args[1];
  call->caller = 0; // Finding the line can start a collection, which would wait for the interrupted call.
  finishes_aside(flush_and_call, call, 1, NULL);
  _exit(code < 1 || code > 255 ? 1 : code);
}

// call_from_handler serves a signal handler that has interrupted a call. MPI forbids that, but
// many programs end so, with MPI_Abort. Go cannot be entered twice, so another thread does it.
static uintptr_t call_from_handler(struct call *call) {
  static const char complaint[] = "rankwire: a signal handler has interrupted an MPI call and made another, which cannot go on\n";
  enum { PATIENCE_SECONDS = 5 };
  if (call->id == rankwire_abort_id) abort_from_handler(call);
  void *result;
  if (finishes_aside(call_on_this_thread, call, PATIENCE_SECONDS, &result)) return (uintptr_t)result;
  (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
  _exit(1);
}

uintptr_t rankwire_mpi_call(uintptr_t call) {
  if (__builtin_expect(place != IN_PROGRAM, 0)) {
    if (place == IN_GO) return call_from_handler((struct call *)call);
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
