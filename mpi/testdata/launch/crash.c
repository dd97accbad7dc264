// Rank 1 crashes: crash HOW WHERE.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *how;

static int recurse(volatile char *outer) {
  volatile char frame[1000] = {*outer};
  return frame[0] ? 0 : recurse(frame) + frame[1];
}

static void *crash(void *unused) {
  volatile int zero = 0, *volatile null = NULL;
  int ends[2];
  if (!strcmp(how, "null")) *null = 1;
  if (!strcmp(how, "overflow")) recurse("");
  if (!strcmp(how, "divide")) zero = 7 / zero, raise(SIGFPE); // arm64 does not trap
  if (!strcmp(how, "abort")) abort();
  if (!strcmp(how, "bus")) *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0) = 1;
  if (!strcmp(how, "pipe") && !pipe(ends) && !close(ends[0])) zero = write(ends[1], "", 1);
  if (!strcmp(how, "sent")) kill(getpid(), SIGSEGV), pause();
  return NULL;
}

static void crash_in_operator(void *in, void *inout, int *count, MPI_Datatype *type) { crash(NULL); }

int main(int argc, char **argv) {
  int rank;
  pthread_t thread;
  how = argv[1];
  signal(SIGPIPE, SIG_DFL);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1 && !strcmp(argv[2], "main")) crash(NULL);
  if (rank == 1 && !strcmp(argv[2], "thread")) {
    pthread_create(&thread, NULL, crash, NULL);
    pthread_join(thread, NULL);
  }
  if (rank == 1 && !strcmp(argv[2], "callback")) {
    MPI_Op op;
    MPI_Op_create(crash_in_operator, 1, &op);
    MPI_Reduce_local(&argc, &rank, 1, MPI_INT, op);
  }
  return MPI_Finalize();
}
