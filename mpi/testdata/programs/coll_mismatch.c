// Ranks that disagree hear of it in MPI's terms.
// ranks: 2
// prints: MPI_Bcast\(2 x MPI_INT, root 0\)[^$]*MPI_Bcast\(3 x MPI_INT, root 0\)
// prints: MPI_Allreduce\(1 x MPI_LONG, MPI_SUM\)[^$]*MPI_Allreduce\(1 x MPI_DOUBLE, MPI_SUM\)
// prints: MPI_Allreduce\(1 x MPI_INT, MPI_MAX\)[^$]*MPI_Allreduce\(1 x MPI_INT, MPI_MIN\)
// prints: MPI_Barrier\(\)[^$]*MPI_Alltoall\(1 x MPI_INT\)
// prints: MPI_Gatherv\(MPI_INT, root 0\)[^$]*sent 8 bytes where rank 0 expects 4
#include "check.h"

static int disagree(int how, MPI_Comm comm) {
  double x[4] = {0}, y[4];
  switch (how) {
  case 0: return MPI_Bcast(x, 2 + rank, MPI_INT, 0, comm);
  case 1: return MPI_Allreduce(x, y, 1, rank ? MPI_DOUBLE : MPI_LONG, MPI_SUM, comm);
  case 2: return MPI_Allreduce(x, y, 1, MPI_INT, rank ? MPI_MIN : MPI_MAX, comm);
  case 3: return rank ? MPI_Alltoall(x, 1, MPI_INT, y, 1, MPI_INT, comm) : MPI_Barrier(comm);
  default: return MPI_Gatherv(x, 1 + rank, MPI_INT, y, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0, comm);
  }
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int how = 0; how < 5; how++) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int code = disagree(how, comm), length;
    if (code == MPI_SUCCESS) code = MPI_Barrier(comm); // a rank that only sends hears in its next call
    CHECK(code != MPI_SUCCESS);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &length);
    if (rank == 0) puts(text);
    MPI_Comm_free(&comm);
  }
  MPI_Finalize();
}
