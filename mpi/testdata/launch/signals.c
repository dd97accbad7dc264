// Checks that a program's signals and children behave as they would without the library: signals CASE.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled[NSIG];
static __thread volatile sig_atomic_t ours; // set on the program's own threads

static void greedy(int number) {
  volatile char stack[100 << 10];
  for (size_t i = 0; i < sizeof stack; i += 512) stack[i] = 0x55;
  assert(ours);
  handled[number]++;
}

static void handle(int number, int flags) { sigaction(number, &(struct sigaction){.sa_handler = greedy, .sa_flags = flags}, NULL); }

// churn stays in the library, and makes it allocate.
static void churn(void) {
  for (int i = 1; i < 20; i++) {
    MPI_Datatype column;
    int size;
    MPI_Type_vector(i, 2, 7, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Type_size(column, &size);
    assert(size == 2 * i * (int)sizeof(int));
    MPI_Type_free(&column);
  }
}

static void *churn_until_handled(void *unused) {
  ours = 1;
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  while (handled[SIGALRM] < 1500 || handled[SIGPROF] < 5) churn();
  return NULL;
}

static void timers(int flags, int before_init) {
  int provided;
  if (!before_init) MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  handle(SIGALRM, flags);
  handle(SIGPROF, flags);
  if (before_init) MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  struct sigaction now;
  sigaction(SIGALRM, NULL, &now);
  assert((now.sa_flags & SA_ONSTACK) == flags);
  struct itimerval often = {{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, NULL);
  setitimer(ITIMER_PROF, &often, NULL);
  churn_until_handled(NULL);

  sigset_t all;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  handled[SIGALRM] = 0;
  pthread_create(&thread, NULL, churn_until_handled, NULL);
  pthread_join(thread, NULL);
}

// The signals are blocked before MPI_Init or after it, and no thread of the library may take one.
static void waiting(int before_init) {
  const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGPROF, SIGCHLD, SIGPIPE, SIGALRM, SIGURG, SIGRTMIN};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaddset(&set, numbers[i]);
  if (!before_init) MPI_Init(NULL, NULL);
  sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGCHLD);
  if (before_init) MPI_Init(NULL, NULL);
  assert(sigtimedwait(&set, NULL, &(struct timespec){10}) == SIGCHLD);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    kill(getpid(), numbers[i]);
    for (int k = 0; k < 100; k++) churn();
    assert(sigtimedwait(&set, NULL, &(struct timespec){10}) == numbers[i]);
  }
}

static sigjmp_buf recovery;
static void recover(int number) { siglongjmp(recovery, 1); }

static void handlers(void) {
  const int numbers[] = {SIGTERM, SIGUSR1, SIGPIPE, SIGURG, SIGFPE};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) handle(numbers[i], 0);
  signal(SIGSEGV, recover);
  MPI_Init(NULL, NULL);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    kill(getpid(), numbers[i]);
    while (!handled[numbers[i]]) usleep(100);
  }
  int *volatile null = NULL;
  for (volatile int i = 0; i < 2; i++)
    if (!sigsetjmp(recovery, 1)) *null = 1;
}

static void unexpected(int number) { _exit(100 + number); }

static void *churn_a_while(void *unused) {
  for (int i = 0; i < 1000; i++) churn(); // through several collections
  return NULL;
}

// Numerical libraries take every signal for a crash once MPI has started, so the library may send itself none.
static void late_handlers(void) {
  int provided;
  pthread_t threads[3];
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  for (int number = 1; number <= SIGRTMAX; number++) signal(number, unexpected);
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn_a_while, NULL);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

static void ignored_pipe(void) {
  int ends[2];
  signal(SIGPIPE, SIG_IGN);
  MPI_Init(NULL, NULL);
  assert(!pipe(ends) && !close(ends[0]) && write(ends[1], "", 1) == -1 && errno == EPIPE);
  assert(system("kill -PIPE $$") == 0);
}

static void await(pid_t child, int code) {
  int status;
  assert(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == code);
}

// The process that becomes the rank is a child of the one that was started.
static void children(void) {
  int flag;
  char line[16];
  MPI_Initialized(&flag);
  pid_t child = fork();
  if (child) {
    await(child, 0);
    exit(0);
  }
  MPI_Init(NULL, NULL);
  if (!(child = fork())) exit(7 + MPI_Finalize());
  await(child, 7);
  assert(WEXITSTATUS(system("exit 3")) == 3);
  FILE *out = popen("echo piped", "r");
  assert(fgets(line, sizeof line, out) && !strcmp(line, "piped\n") && pclose(out) == 0);
  churn();
}

static void give_up(int number) { MPI_Abort(MPI_COMM_WORLD, 42); }

// A handler calls MPI_Abort while its thread waits in the library.
static void watchdog(void) {
  int rank, never;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGALRM, give_up);
  if (rank == 1) ualarm(50000, 0);
  MPI_Recv(&never, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void *core_start, *core_end;

static void give_up_inside(int number, siginfo_t *info, void *context) {
#if defined(__x86_64__)
  void *interrupted = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
  void *interrupted = (void *)((ucontext_t *)context)->uc_mcontext.pc;
#endif
  if (interrupted < core_start || interrupted >= core_end) return;
  printf("giving up\n");
  give_up(number);
}

// The handler waits until it has interrupted the library's own code, which no collection can then stop.
// The launcher's request to end is ignored, so the rank has to end by itself.
static void busy_watchdog(void) {
  char line[PATH_MAX + 100];
  MPI_Init(NULL, NULL);
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps))
    if (strstr(line, " r-xp ") && strstr(line, "/librankwire-mpi.so")) sscanf(line, "%p-%p", &core_start, &core_end);
  assert(core_start);
  signal(SIGTERM, SIG_IGN);
  sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = give_up_inside, .sa_flags = SA_SIGINFO}, NULL);
  ualarm(10000, 1000);
  for (int out = 0, in;;) MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void no_signal_stack(void) {
  MPI_Init(NULL, NULL);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  for (int i = 0; i < 3000; i++) churn(); // through several collections
}

int main(int argc, char **argv) {
  const char *name = argv[1];
  ours = 1;
  if (!strcmp(name, "early-timer")) timers(0, 1);
  if (!strcmp(name, "late-timer")) timers(0, 0);
  if (!strcmp(name, "onstack-timer")) timers(SA_ONSTACK, 0);
  if (!strcmp(name, "early-sigwait")) waiting(1);
  if (!strcmp(name, "late-sigwait")) waiting(0);
  if (!strcmp(name, "handlers")) handlers();
  if (!strcmp(name, "late-handlers")) late_handlers();
  if (!strcmp(name, "ignored-pipe")) ignored_pipe();
  if (!strcmp(name, "children")) children();
  if (!strcmp(name, "watchdog")) watchdog();
  if (!strcmp(name, "busy-watchdog")) busy_watchdog();
  if (!strcmp(name, "no-signal-stack")) no_signal_stack();
  return MPI_Finalize();
}
