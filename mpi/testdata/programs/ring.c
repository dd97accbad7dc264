// ranks: 1 3
// flags:
// flags: --transport tcp
#include "check.h"

int main(void) {
  int flag, token = -1;
  MPI_Initialized(&flag);
  CHECK(!flag);
  start();
  MPI_Status status;
  MPI_Request request;
  int before = (rank + size - 1) % size;
  MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, &request);
  MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(token == before && status.MPI_SOURCE == before && status.MPI_TAG == 7 && request == MPI_REQUEST_NULL);
  MPI_Finalize();
  MPI_Finalized(&flag);
  CHECK(flag);
}
