// An operator may abort, which is its only way to report an error.
// ranks: 2
// fails: MPI_Abort.*the code 7
#include "check.h"

static void give_up(void *in, void *inout, int *count, MPI_Datatype *type) { MPI_Abort(MPI_COMM_WORLD, 7); }

int main(void) {
  start();
  MPI_Op op;
  MPI_Op_create(give_up, 1, &op);
  int result;
  MPI_Reduce(&rank, &result, 1, MPI_INT, op, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
