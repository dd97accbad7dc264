// ranks: 4
// flags: --transport shm
// flags: --transport tcp
#include <pthread.h>
#include <unistd.h>

#include "rma.h"

// Rank 0 makes no call until its memory changes.
static void absent_target(window *w) {
  volatile int *part = w->base;
  int one = 1;
  if (rank == 0) {
    while (part[0] < size - 1) continue;
  } else {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, at(w, 0, 0), 1, MPI_INT, MPI_SUM, w->win);
    MPI_Win_unlock(0, w->win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// Nobody sees the middle of an exclusive epoch, from MPI_Win_lock_all either.
static void exclusion(window *w) {
  int pair[2];
  for (int round = 0; round < 20; round++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
    for (int i = 0; i < 2; i++) {
      MPI_Get(&pair[i], 1, MPI_INT, 1, at(w, 1, i), 1, MPI_INT, w->win);
      MPI_Win_flush(1, w->win);
      pair[i]++;
      MPI_Put(&pair[i], 1, MPI_INT, 1, at(w, 1, i), 1, MPI_INT, w->win);
    }
    MPI_Win_unlock(1, w->win);
    MPI_Win_lock_all(0, w->win);
    MPI_Get(pair, 2, MPI_INT, 1, at(w, 1, 0), 2, MPI_INT, w->win);
    MPI_Win_unlock_all(w->win);
    CHECK(pair[0] == pair[1]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(rank != 1 || *(int *)w->base == 20 * size);
}

// Ranks 0 and 1 hold their own locks and want each other's, for which ranks 2 and 3 are waiting.
static void crossed_locks(window *w) {
  int value;
  if (rank < 2) MPI_Win_lock_all(0, w->win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank < 2) {
    usleep(5000);
    MPI_Get(&value, 1, MPI_INT, 1 - rank, at(w, 1 - rank, 0), 1, MPI_INT, w->win);
    MPI_Win_unlock_all(w->win);
  } else {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank - 2, 0, w->win);
    MPI_Win_unlock(rank - 2, w->win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

enum { THREADS = 3, TICKETS = 20 };

static void *count(void *argument) {
  window *w = argument;
  for (int i = 0, one = 1, old; i < TICKETS * size; i++) {
    MPI_Fetch_and_op(&one, &old, MPI_INT, i % size, at(w, i % size, 2), MPI_SUM, w->win);
    MPI_Win_flush(i % size, w->win);
  }
  return NULL;
}

// Threads share an epoch, and race to its first accesses.
static void threads(window *w) {
  pthread_t all[THREADS];
  MPI_Win_lock_all(0, w->win);
  for (int i = 0; i < THREADS; i++) pthread_create(&all[i], NULL, count, w);
  for (int i = 0; i < THREADS; i++) pthread_join(all[i], NULL);
  while (((volatile int *)w->base)[2] < THREADS * TICKETS * size) MPI_Win_sync(w->win);
  MPI_Win_unlock_all(w->win);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(((int *)w->base)[2] == THREADS * TICKETS * size);
}

int main(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    window w = open_window(flavor, 3 * sizeof(int));
    absent_target(&w);
    exclusion(&w);
    if (flavor == OVER_MALLOC || flavor == ALLOCATED) crossed_locks(&w);
    threads(&w);
    close_window(&w);
  }
  return MPI_Finalize();
}
