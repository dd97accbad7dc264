//go:build linux && cgo

// The masks, stacks and pace of the threads that run Go code.

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "_cgo_export.h"
#include "guest.h"

__attribute__((visibility("hidden"))) int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument);

static void block_all(sigset_t *old) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, old);
}

struct start {
  void *(*body)(void *);
  void *argument;
  long slack;
};

// The runtime's second thread is its monitor. That takes a thread which has been in the program for 10 ms
// as a sign of a busy scheduler, and then wakes every 20 us for a while, on a core that some rank needs.
// Timer slack holds it near the pace that it has when idle. core/threads.go sees to it that nothing waits for it.
enum { MONITOR = 2, MONITOR_SLACK_NS = 10 * 1000 * 1000 };

// next_slack is that of a new thread. The monitor starts some, which must not inherit its own.
static long next_slack(void) {
  static int started;
  static long usual;
  int number = __atomic_add_fetch(&started, 1, __ATOMIC_RELAXED);
  if (number == 1)
    usual = prctl(PR_GET_TIMERSLACK);
  return number == MONITOR ? MONITOR_SLACK_NS : usual;
}

static void *start_runtime_thread(void *opaque) {
  struct start start = *(struct start *)opaque;
  free(opaque);
  prctl(PR_SET_TIMERSLACK, start.slack);
  rankwire_keep_blocked();
  return start.body(start.argument);
}

// The runtime's threads keep the mask that its first one starts with.
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
  struct start *start = malloc(sizeof *start);
  if (!start)
    return EAGAIN;
  *start = (struct start){body, argument, next_slack()};
  sigset_t mask;
  block_all(&mask);
  int error = __real_pthread_create(thread, attributes, start_runtime_thread, start);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if (error)
    free(start);
  return error;
}

// A handler with SA_ONSTACK would have had the thread's own stack, so ours is as large.
enum { SIGNAL_STACK = 8 << 20, GUARD = 64 << 10 };

static pthread_key_t signal_stack_key;

static void free_signal_stack(void *memory) {
  stack_t current;
  if (sigaltstack(NULL, &current) == 0 && current.ss_sp == (char *)memory + GUARD && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL))
    return; // The thread ends from within a handler.
  munmap(memory, GUARD + SIGNAL_STACK);
}

// The threads that have called in and are still alive.
static int adopted;
static pthread_key_t adopted_key;

static int count_thread(void) {
  pthread_setspecific(adopted_key, &adopted);
  return __atomic_add_fetch(&adopted, 1, __ATOMIC_RELAXED);
}

static void forget_thread(void *unused) { __atomic_sub_fetch(&adopted, 1, __ATOMIC_RELAXED); }

__attribute__((constructor)) static void create_keys(void) {
  pthread_key_create(&signal_stack_key, free_signal_stack);
  pthread_key_create(&adopted_key, forget_thread);
}

// give_signal_stack comes before the runtime, which would give the thread 32 KiB. If it fails, that has to do.
static void give_signal_stack(void) {
  stack_t current;
  if (sigaltstack(NULL, &current) || !(current.ss_flags & SS_DISABLE))
    return;
  char *memory = mmap(NULL, GUARD + SIGNAL_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    return;
  mprotect(memory, GUARD, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = memory + GUARD, .ss_size = SIGNAL_STACK}, NULL);
  pthread_setspecific(signal_stack_key, memory);
}

void rankwire_adopt_thread(int lasting) {
  sigset_t mask;
  block_all(&mask);
  give_signal_stack();
  rankwire_keep_blocked();
  rankwire_prepare_goroutine(lasting ? count_thread() : 0);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
