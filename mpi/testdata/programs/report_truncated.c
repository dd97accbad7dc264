// ranks: 2
// fails: MPI_Recv at report_truncated.c:9 .*it has 40 bytes, and the buffer has room for 8
#include "check.h"

int main(void) {
  int items[10] = {0};
  start();
  if (rank == 0) MPI_Send(items, 10, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(items, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
