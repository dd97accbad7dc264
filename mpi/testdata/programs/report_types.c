// ranks: 2
// flags: --strict
// fails: MPI_Recv at report_types.c:10 with rank 0 .*the message has 2 x int32, and the buffer is of float64
#include "check.h"

int main(void) {
  double x = 0;
  start();
  if (rank == 0) MPI_Send(&x, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(&x, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
