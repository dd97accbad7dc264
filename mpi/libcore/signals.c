//go:build linux && cgo

// Who gets each of the signals for which Go's runtime installs a handler.

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "guest.h"

#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], _etext[]; // the bounds of this library's code
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old);
#pragma GCC visibility pop
int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

// What each side asked for. Nothing writes to them once the runtime has started.
static struct sigaction runtimes[NSIG], programs[NSIG];

static char keep_blocked_mark;

static int interrupts_go(const ucontext_t *context) {
#if defined(__x86_64__)
  uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];
#else
  uintptr_t pc = context->uc_mcontext.pc;
#endif
  return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_etext;
}

// is_fault tells a signal that an instruction caused, and will cause again, from one that was sent.
static int is_fault(int number, const siginfo_t *info) {
  return (number == SIGSEGV || number == SIGBUS || number == SIGFPE) && info->si_code > 0;
}

// call_handler does for the program's handler what the kernel would have done.
static void call_handler(int number, siginfo_t *info, ucontext_t *context) {
  const struct sigaction *action = &programs[number];
  sigset_t mask;
  sigorset(&mask, &context->uc_sigmask, &action->sa_mask);
  if (!(action->sa_flags & SA_NODEFER))
    sigaddset(&mask, number);
  if (action->sa_flags & SA_RESETHAND)
    signal(number, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if (action->sa_flags & SA_SIGINFO)
    action->sa_sigaction(number, info, context);
  else
    action->sa_handler(number);
}

static void give_to_program(int number, siginfo_t *info, ucontext_t *context) {
  void (*handler)(int) = programs[number].sa_handler;
  if (handler != SIG_DFL && handler != SIG_IGN) {
    call_handler(number, info, context);
  } else if (is_fault(number, info)) {
    signal(number, SIG_DFL); // The instruction runs again, so a core file shows the real fault.
  } else if (handler == SIG_DFL) {
    signal(number, SIG_DFL);
    raise(number);
  }
}

static void route(int number, siginfo_t *info, void *opaque) {
  ucontext_t *context = opaque;
  int saved = errno;
  if (number == SIGSTKFLT && info->si_code == SI_QUEUE && info->si_value.sival_ptr == &keep_blocked_mark) {
    sigaddset(&context->uc_sigmask, SIGCHLD);
    sigaddset(&context->uc_sigmask, SIGPROF);
    sigaddset(&context->uc_sigmask, SIGRTMIN);
  } else if (is_fault(number, info) && interrupts_go(context)) {
    runtimes[number].sa_sigaction(number, info, context);
  } else if (number != SIGPIPE || info->si_pid != getpid() || !interrupts_go(context)) { // Go's own writes only want their EPIPE.
    give_to_program(number, info, context);
  }
  errno = saved;
}

static void route_stack_faults(void) {
  struct sigaction router = {.sa_sigaction = route, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigfillset(&router.sa_mask);
  __real_sigaction(SIGSTKFLT, &router, &programs[SIGSTKFLT]);
}

void rankwire_keep_blocked(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, route_stack_faults);
  struct sigaction now;
  if (!__real_sigaction(SIGSTKFLT, NULL, &now) && now.sa_sigaction == route) // The program may have taken even this one.
    pthread_sigqueue(pthread_self(), SIGSTKFLT, (union sigval){.sival_ptr = &keep_blocked_mark});
}

// The runtime is told that no signal has a handler, so it neither forwards nor changes any.
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  int glibcs_own = number > SIGSYS && number < SIGRTMIN;
  if (glibcs_own || (action && !(action->sa_flags & SA_SIGINFO)) || (action && action->sa_handler == SIG_DFL))
    return __real_sigaction(number, action, old);
  if (old)
    memset(old, 0, sizeof *old);
  if (!action || number == SIGURG) // The runtime does not preempt with it here.
    return 0;
  if (__real_sigaction(number, NULL, &programs[number]))
    return -1;
  if (number == SIGPIPE && programs[number].sa_handler == SIG_IGN) // Children inherit that.
    return 0;
  runtimes[number] = *action;
  struct sigaction router = *action;
  router.sa_sigaction = route;
  return __real_sigaction(number, &router, NULL);
}
