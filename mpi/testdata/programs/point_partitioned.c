// Partitioned requests pair in the order in which they were made, and never with other receives.
// ranks: 1 2
#include "check.h"

int main(void) {
  start();
#if MPI_VERSION >= 4
  int out[2][6], in[2][6], flag, count, next = (rank + 1) % size, before = (rank + size - 1) % size;
  MPI_Request sends[2], receives[2], other;
  MPI_Status status;
  MPI_Irecv(&count, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &other);
  for (int k = 0; k < 2; k++) {
    MPI_Psend_init(out[k], 3, 2, MPI_INT, next, 8, MPI_COMM_WORLD, MPI_INFO_NULL, &sends[k]);
    MPI_Precv_init(in[k], 2, 3, MPI_INT, before, 8, MPI_COMM_WORLD, MPI_INFO_NULL, &receives[k]);
  }
  for (int round = 0; round < 4; round++) {
    int k = 1 - round % 2;
    MPI_Start(&receives[k]);
    MPI_Start(&sends[k]);
    for (int partition = 2; partition >= 0; partition--) {
      out[k][2 * partition] = out[k][2 * partition + 1] = 10 * round + partition;
      MPI_Pready(partition, sends[k]);
    }
    for (flag = 0; !flag;) MPI_Parrived(receives[k], 1, &flag);
    CHECK(in[k][5] == 10 * round + 2);
    MPI_Wait(&receives[k], &status);
    MPI_Wait(&sends[k], MPI_STATUS_IGNORE);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(in[k][0] == 10 * round && count == 6 && status.MPI_SOURCE == before && status.MPI_TAG == 8);
  }
  MPI_Test(&other, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);

  // Receives may start before their sends exist, and those may be made in another order.
  for (int k = 0; k < 2; k++) MPI_Precv_init(in[k], 1, 1, MPI_INT, before, 20 + k, MPI_COMM_WORLD, MPI_INFO_NULL, &receives[k]);
  MPI_Startall(2, receives);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int k = 1; k >= 0; k--) {
    out[k][0] = 70 + k;
    MPI_Psend_init(out[k], 1, 1, MPI_INT, next, 20 + k, MPI_COMM_WORLD, MPI_INFO_NULL, &sends[k]);
    MPI_Start(&sends[k]);
    MPI_Pready(0, sends[k]);
    MPI_Wait(&receives[k], &status);
    CHECK(in[k][0] == 70 + k && status.MPI_SOURCE == before && status.MPI_TAG == 20 + k);
  }
  MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);

  // An error goes to the handler of the request's communicator.
  MPI_Comm lenient;
  MPI_Comm_dup(MPI_COMM_SELF, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  MPI_Psend_init(out, 2, 1, MPI_INT, MPI_PROC_NULL, 0, lenient, MPI_INFO_NULL, &sends[0]);
  REFUSED(MPI_Pready(2, sends[0]), MPI_ERR_ARG);
#endif
  MPI_Finalize();
}
