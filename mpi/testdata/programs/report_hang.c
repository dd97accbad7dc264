// ranks: 2
// flags: --stall-timeout 1s
// fails: Recv.* at report_hang.c:11
// fails: Recv.* at report_hang.c:13
#include "check.h"

int main(void) {
  int token;
  start();
  if (rank == 0)
    MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else
    MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
