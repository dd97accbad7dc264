// Prints its place in the world, after a barrier. With an argument, it then runs that command.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("%d of %d\n", rank, size);
  fflush(stdout);
  int failed = argc > 1 && system(argv[1]) != 0;
  MPI_Finalize();
  return failed;
}
