// A receive from a rank that has left can be tested, waited for among others, and cancelled.
// Only a wait for it alone is an error.
// ranks: 3
#include "check.h"

static void linger(MPI_Request *request) {
  int done = 0;
  for (double began = MPI_Wtime(); MPI_Wtime() < began + 0.25;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

int main(void) {
  int values[2], index, cancelled;
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status status;
  start();
  if (rank == 0) {
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1 + i, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitany(2, requests, &index, &status);
    CHECK(index == 1);
    MPI_Irecv(&values[1], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[1]);
    linger(&requests[1]);
    for (int i = 0; i < 2; i++) {
      MPI_Cancel(&requests[i]);
      MPI_Wait(&requests[i], &status);
      MPI_Test_cancelled(&status, &cancelled);
      CHECK(cancelled);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Recv(values, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &status) != MPI_SUCCESS);
  } else if (rank == 2) {
    linger(&requests[0]);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
