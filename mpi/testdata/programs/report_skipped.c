// ranks: 2
// fails: rank 0 on \S+ called MPI_Finalize, but rank 1 on \S+ called MPI_Barrier\(\) at report_skipped.c:7
#include "check.h"

int main(void) {
  start();
  if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
