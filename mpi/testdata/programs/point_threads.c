// Threads send, claim messages and complete each other's generalized requests at once.
// ranks: 2
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 300 };
static long sums[THREADS];
static int freed;

static void *exchange(void *argument) {
  long *sum = argument;
  for (int i = 1; i <= ROUNDS; i++) {
    int got;
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(&i, 1, MPI_INT, 1 - rank, sum - sums, MPI_COMM_WORLD, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    *sum += got;
  }
  return NULL;
}

static int query(void *state, MPI_Status *status) { return MPI_Status_set_elements(status, MPI_INT, *(int *)state); }
static int release(void *state) { return freed++, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static void *complete(void *request) {
  int main_thread;
  MPI_Is_thread_main(&main_thread);
  CHECK(!main_thread);
  MPI_Grequest_complete(*(MPI_Request *)request);
  return NULL;
}

int main(void) {
  int provided, count = 12;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CHECK(provided == MPI_THREAD_MULTIPLE);
  pthread_t threads[THREADS];
  long total = 0;
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, exchange, &sums[i]);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), total += sums[i];
  CHECK(total == THREADS * ROUNDS * (ROUNDS + 1) / 2);

  MPI_Request request, copy;
  MPI_Status status;
  MPI_Grequest_start(query, release, cancel, &count, &request);
  copy = request;
  pthread_create(&threads[0], NULL, complete, &copy);
  MPI_Wait(&request, &status);
  pthread_join(threads[0], NULL);
  MPI_Get_count(&status, MPI_BYTE, &count);
  CHECK(count == 12 * sizeof(int) && freed == 1);
  MPI_Finalize();
}
