// ranks: 2
// flags: --transport shm
// flags: --transport tcp
#include "rma.h"

static int data[4], other;

#define PUT(w, target, index) MPI_Put(data, 1, MPI_INT, target, at(w, target, index), 1, MPI_INT, (w)->win)

static void nothing(void *in, void *inout, int *count, MPI_Datatype *type) {}

static void creation(void) {
  MPI_Win win;
  void *base;
  REFUSED(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
  REFUSED(MPI_Win_create(data, 4, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
  REFUSED(MPI_Win_create(NULL, 4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_BASE);
  REFUSED(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
  REFUSED(MPI_Free_mem(data), MPI_ERR_BASE);
  // One rank's shortage fails the call on all.
  MPI_Aint bytes = rank == 1 ? (MPI_Aint)1 << 60 : 8;
  CHECK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win) != MPI_SUCCESS);
  CHECK(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win) != MPI_SUCCESS);
}

static void epochs(window *w) {
  MPI_Group self = group_of(rank);
  int flag;
  REFUSED(PUT(w, other, 0), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_unlock(other, w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_unlock_all(w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_flush(other, w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_complete(w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_test(w->win, &flag), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_lock(-1, other, 0, w->win), MPI_ERR_LOCKTYPE);
  REFUSED(MPI_Win_lock_all(1 << 20, w->win), MPI_ERR_ASSERT);

  MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w->win);
  REFUSED(PUT(w, rank, 0), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, other, 0, w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_lock_all(0, w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_fence(0, w->win), MPI_ERR_RMA_SYNC);
  REFUSED(MPI_Win_free(&w->win), MPI_ERR_RMA_SYNC);
  MPI_Win_unlock(other, w->win);

  MPI_Win_post(self, 0, w->win);
  REFUSED(MPI_Win_post(self, 0, w->win), MPI_ERR_RMA_SYNC);
  MPI_Win_start(self, 0, w->win);
  REFUSED(PUT(w, other, 0), MPI_ERR_RMA_SYNC);
  CHECK(MPI_Win_test(w->win, &flag) == MPI_SUCCESS && !flag);
  MPI_Win_complete(w->win);
  while (!flag) CHECK(MPI_Win_test(w->win, &flag) == MPI_SUCCESS);

  MPI_Win_fence(0, w->win);
  CHECK(PUT(w, other, 0) == MPI_SUCCESS);
  REFUSED(MPI_Win_lock_all(0, w->win), MPI_ERR_RMA_SYNC);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
  REFUSED(PUT(w, other, 0), MPI_ERR_RMA_SYNC);
  MPI_Group_free(&self);
}

static void arguments(window *w) {
  MPI_Op own;
  MPI_Op_create(nothing, 1, &own);
  MPI_Datatype ends;
  MPI_Type_vector(2, 1, 4, MPI_INT, &ends);
  MPI_Win_lock_all(0, w->win);
  REFUSED(MPI_Get(data, 2, MPI_INT, other, 0, 1, ends, w->win), MPI_ERR_TYPE);
  MPI_Type_commit(&ends);
  REFUSED(MPI_Get(data, 2, MPI_INT, other, 0, 1, ends, w->win), MPI_ERR_RMA_RANGE);
  REFUSED(PUT(w, other, 4), MPI_ERR_RMA_RANGE);
  REFUSED(MPI_Put(data, 1, MPI_INT, other, (MPI_Aint)1 << 62, 1, MPI_INT, w->win), MPI_ERR_RMA_RANGE);
  REFUSED(MPI_Put(data, 1, MPI_INT, other, -1, 1, MPI_INT, w->win), MPI_ERR_DISP);
  REFUSED(MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, w->win), MPI_ERR_RANK);
  REFUSED(MPI_Put(data, 2, MPI_INT, other, 0, 1, MPI_INT, w->win), MPI_ERR_TRUNCATE);
  REFUSED(MPI_Get(data, 1, MPI_INT, other, 0, 2, MPI_INT, w->win), MPI_ERR_TRUNCATE);
  REFUSED(MPI_Accumulate(data, 1, MPI_INT, other, 0, 1, MPI_INT, own, w->win), MPI_ERR_OP);
  REFUSED(MPI_Accumulate(data, 1, MPI_INT, other, 0, 1, MPI_INT, MPI_NO_OP, w->win), MPI_ERR_OP);
  REFUSED(MPI_Accumulate(data, 1, MPI_INT, other, 0, 1, MPI_INT, MPI_MAXLOC, w->win), MPI_ERR_OP);
  REFUSED(MPI_Accumulate(data, 1, MPI_FLOAT, other, 0, 1, MPI_FLOAT, MPI_BOR, w->win), MPI_ERR_OP);
  REFUSED(MPI_Accumulate(data, 1, MPI_FLOAT, other, 0, 1, MPI_INT, MPI_SUM, w->win), MPI_ERR_TYPE);
  REFUSED(MPI_Win_attach(w->win, data, 4), MPI_ERR_RMA_FLAVOR);
  CHECK(MPI_Put(data, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, w->win) == MPI_SUCCESS);
  CHECK(PUT(w, other, 3) == MPI_SUCCESS && MPI_Win_unlock_all(w->win) == MPI_SUCCESS);
  MPI_Type_free(&ends);
  MPI_Op_free(&own);
}

// Only its target can tell that an access misses the attached memory, so the flush reports that.
static void stray_access(void) {
  window w = open_window(DYNAMIC, sizeof data);
  MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
  REFUSED(MPI_Win_attach(w.win, (char *)w.base + 1, 1), MPI_ERR_RMA_ATTACH);
  REFUSED(MPI_Win_detach(w.win, data), MPI_ERR_RMA_ATTACH);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, w.win);
  REFUSED(PUT(&w, rank, 4), MPI_ERR_RMA_RANGE);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    PUT(&w, other, 4);
    REFUSED(MPI_Win_flush(other, w.win), MPI_ERR_RMA_RANGE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_unlock_all(w.win);
  close_window(&w);
}

int main(void) {
  start();
  other = 1 - rank;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  creation();
  window w = open_window(ALLOCATED, sizeof data);
  MPI_Errhandler handler;
  MPI_Win_get_errhandler(w.win, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
  epochs(&w);
  arguments(&w);
  close_window(&w);
  stray_access();
  return MPI_Finalize();
}
