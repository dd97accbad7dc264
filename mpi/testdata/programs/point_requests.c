// Long lists of requests, and requests that two threads use at once.
// ranks: 2
#include <pthread.h>

#include "check.h"

enum { MANY = 3000, ROUNDS = 100 };
static MPI_Request requests[MANY];
static int values[MANY], indices[MANY], freed;

// Each call finds each request once, wherever its search starts, and in whatever order they end.
static void long_lists(void) {
  for (int call = 0; call < 3; call++) {
    for (int i = 0; i < MANY; i++) values[i] = -1, MPI_Irecv(&values[i], 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int done = 0, sent = 0; done < MANY || sent < MANY;) {
      for (; sent < MANY && sent < done + 500; sent++) {
        int tag = sent * 7 % MANY;
        MPI_Send(&tag, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD);
      }
      int count = 1;
      if (call == 0) MPI_Waitany(MANY, requests, indices, MPI_STATUS_IGNORE);
      if (call == 1) MPI_Testany(MANY, requests, indices, &count, MPI_STATUS_IGNORE);
      if (call == 2) MPI_Waitsome(MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
      for (int k = 0; k < count; k++, done++) {
        CHECK(requests[indices[k]] == MPI_REQUEST_NULL && values[indices[k]] == indices[k]);
        values[indices[k]] = -1;
      }
    }
    MPI_Waitany(MANY, requests, indices, MPI_STATUS_IGNORE);
    CHECK(indices[0] == MPI_UNDEFINED);
  }
}

static void *cancel_request(void *request) { return MPI_Cancel(request), NULL; }
static void *complete_request(void *request) { return MPI_Grequest_complete(*(MPI_Request *)request), NULL; }

static void cancel_beside_wait(void) {
  for (int round = 0; round < ROUNDS; round++) {
    int cancelled;
    pthread_t thread;
    MPI_Status status;
    MPI_Irecv(values, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    requests[1] = requests[0];
    pthread_create(&thread, NULL, cancel_request, &requests[1]);
    MPI_Wait(&requests[0], &status);
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
  }
}

static int query(void *state, MPI_Status *status) { return MPI_ERR_OTHER; }
static int release(void *state) { return freed++, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

// Whichever of the two calls is the later runs the free function.
static void free_beside_complete(void) {
  for (int round = 0; round < ROUNDS; round++) {
    pthread_t thread;
    MPI_Grequest_start(query, release, cancel, NULL, &requests[0]);
    requests[1] = requests[0];
    pthread_create(&thread, NULL, complete_request, &requests[1]);
    if (round % 2) sched_yield();
    MPI_Request_free(&requests[0]);
    pthread_join(thread, NULL);
    CHECK(freed == round + 1);
  }
}

static void error_without_communicator(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Grequest_start(query, release, cancel, NULL, &requests[0]);
  MPI_Grequest_complete(requests[0]);
  REFUSED(MPI_Grequest_complete(requests[0]), MPI_ERR_REQUEST);
  REFUSED(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_OTHER);
}

int main(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  long_lists();
  cancel_beside_wait();
  free_beside_complete();
  error_without_communicator();
  MPI_Barrier(MPI_COMM_WORLD); // A wait for a rank that has left would be an error.
  MPI_Finalize();
}
