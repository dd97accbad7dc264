// A strict job reports a block that is shorter than its receiver says.
// ranks: 2
// flags: --strict
// fails: MPI_Scatterv.*sent 4 bytes where rank 1 expects 8
#include "check.h"

int main(void) {
  start();
  int all[2] = {0}, room[2];
  MPI_Scatterv(all, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, room, 1 + rank, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
