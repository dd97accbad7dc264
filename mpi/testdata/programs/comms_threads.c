// ranks: 3
#include <pthread.h>

#include "comms.h"

enum { threads = 3, rounds = 20 };
static MPI_Comm own[threads];

// Threads make communicators at once, on parents of their own and on a shared one under their own tags.
static void *make(void *argument) {
  int thread = (MPI_Comm *)argument - own, order[] = {thread, (thread + 1) % 3, (thread + 2) % 3};
  MPI_Group group = group_of(3, order);
  for (int round = 0; round < rounds; round++) {
    MPI_Comm made[4];
    MPI_Comm_create_group(MPI_COMM_WORLD, group, thread, &made[0]);
    MPI_Comm_dup(made[0], &made[1]);
    MPI_Comm_split(own[thread], rank > 0, 0, &made[2]);
    MPI_Intercomm_create(made[2], 0, MPI_COMM_WORLD, rank == 0, thread, &made[3]);
    CHECK(reaches(made[1], 3, order));
    CHECK(rank == 0 ? reaches(made[3], LIST(1, 2)) : reaches(made[3], LIST(0)));
    for (int i = 0; i < 4; i++) MPI_Comm_free(&made[i]);
  }
  return NULL;
}

int main(void) {
  int provided;
  pthread_t running[threads];
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < threads; i++) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
  for (int i = 0; i < threads; i++) pthread_create(&running[i], NULL, make, &own[i]);
  for (int i = 0; i < threads; i++) pthread_join(running[i], NULL);
  MPI_Finalize();
}
