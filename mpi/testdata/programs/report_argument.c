// ranks: 2
// fails: rank 1 .*\nMPI_Send at report_argument.c:7: rank 2 is not among the communicator's 2
#include "check.h"

int main(void) {
  start();
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
