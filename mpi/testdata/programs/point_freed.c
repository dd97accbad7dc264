// A receive whose request was freed still takes its message, even if its rank is in MPI_Finalize by then.
// ranks: 2
#include <unistd.h>

#include "check.h"

static char large[1 << 20];

int main(void) {
  MPI_Request request;
  start();
  if (rank == 0) {
    usleep(50000);
    large[sizeof large - 1] = 9;
    MPI_Ssend(large, sizeof large, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Irecv(large, sizeof large, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
  MPI_Finalize();
  return large[sizeof large - 1] != 9;
}
