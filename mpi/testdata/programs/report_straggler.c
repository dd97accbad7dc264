// The rank that others wait for is placed by its last call, not by the library's goroutines.
// ranks: 2
// flags: --stall-timeout 1s
// fails: rank 1 on \S+ running: .* since MPI_Type_size at report_straggler.c:12
#include <unistd.h>

#include "check.h"

int main(void) {
  int bytes;
  start();
  MPI_Type_size(MPI_INT, &bytes);
  if (rank == 1) pause();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
