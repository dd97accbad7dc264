#include <pthread.h>
#include <stdint.h>

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument);

#pragma GCC visibility push(hidden)

// rankwire_abort_id is the index of MPI_Abort in the table of functions.
extern int rankwire_abort_id;

// rankwire_call_back calls a function of the program, which may call MPI in turn.
uintptr_t rankwire_call_back(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h);

// rankwire_adopt_thread prepares a thread of the program for its first call into Go. Making room for
// one that is lasting may stop all goroutines, which cannot be done while a signal handler holds one up.
void rankwire_adopt_thread(int lasting);

// The runtime unblocks SIGCHLD, SIGPROF and SIGRTMIN on each thread that it starts to use, and
// SIGSTKFLT, which Linux never sends, at the same instant. rankwire_keep_blocked leaves a SIGSTKFLT pending
// whose handler blocks the others again, before any can be delivered. The caller has blocked all signals.
void rankwire_keep_blocked(void);

#pragma GCC visibility pop
