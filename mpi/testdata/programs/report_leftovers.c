// What is left over at MPI_Finalize is no failure, and a send that is never completed still arrives.
// ranks: 2
// prints: warning: rank 0: .*never received.* tag 5 at report_leftovers.c:12
#include "check.h"

static char large[1 << 20];

int main(void) {
  MPI_Request forgotten[2];
  start();
  if (rank == 0) {
    MPI_Send(&rank, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    large[sizeof large - 1] = 9;
    MPI_Isend(large, sizeof large, MPI_CHAR, 1, 6, MPI_COMM_WORLD, &forgotten[0]);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &forgotten[1]);
  } else {
    for (double began = MPI_Wtime(); MPI_Wtime() < began + 0.05;) continue;
    MPI_Recv(large, sizeof large, MPI_CHAR, 0, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(large[sizeof large - 1] == 9);
  }
  MPI_Finalize();
}
