// ranks: 2
// fails: rank 1 on \S+ exited with code 0 before MPI_Finalize
#include "check.h"

int main(void) {
  start();
  if (rank == 0) MPI_Finalize();
}
