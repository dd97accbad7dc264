// Prints its place in the world, once its neighbour has greeted it. With an argument, it then runs that command.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, size, left;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("%d of %d\n", (left + 1) % size, size);
  fflush(stdout);
  int failed = argc > 1 && system(argv[1]) != 0;
  MPI_Finalize();
  return failed;
}
