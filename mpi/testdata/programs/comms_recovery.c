// ranks: 5
// flags: --on-failure continue
// flags: --on-failure continue --transport tcp
// prints: the survivors have finished
#include <signal.h>

#include "comms.h"

// Not every header declares these, and not every library that the program is linked with has them.
#pragma weak MPIX_Comm_revoke
#pragma weak MPIX_Comm_is_revoked
#pragma weak MPIX_Comm_shrink
#pragma weak MPIX_Comm_agree
#pragma weak MPIX_Comm_iagree
#pragma weak MPIX_Comm_get_failed
#pragma weak MPIX_Comm_ack_failed
#pragma weak MPIX_Comm_failure_ack
#pragma weak MPIX_Comm_failure_get_acked
int MPIX_Comm_revoke(MPI_Comm), MPIX_Comm_is_revoked(MPI_Comm, int *), MPIX_Comm_shrink(MPI_Comm, MPI_Comm *);
int MPIX_Comm_agree(MPI_Comm, int *), MPIX_Comm_iagree(MPI_Comm, int *, MPI_Request *);
int MPIX_Comm_get_failed(MPI_Comm, MPI_Group *), MPIX_Comm_ack_failed(MPI_Comm, int, int *);
int MPIX_Comm_failure_ack(MPI_Comm), MPIX_Comm_failure_get_acked(MPI_Comm, MPI_Group *);

#ifdef MPIX_ERR_PROC_FAILED
#define FAILS(call) REFUSED(call, MPIX_ERR_PROC_FAILED)
#define REVOKED(call) REFUSED(call, MPIX_ERR_REVOKED)
#else
#define FAILS(call) CHECK((call) != MPI_SUCCESS)
#define REVOKED FAILS
#endif

static int lists(int (*get)(MPI_Comm, MPI_Group *), int n, const int *members) {
  MPI_Group group;
  int result;
  get(MPI_COMM_WORLD, &group);
  MPI_Group_compare(group, group_of(n, members), &result);
  return result == MPI_IDENT;
}

// Rank 3 dies, and the others go on with the world as it is.
static void tolerate(void) {
  int flag = ~(1 << rank), got, acknowledged;
  MPI_Comm comm;
  MPI_Request request;
  CHECK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag) == MPI_SUCCESS && flag == ~31);
  if (rank == 3) raise(SIGKILL);
  FAILS(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  FAILS(MPI_Send(&rank, 1, MPI_INT, 3, 0, MPI_COMM_WORLD));
  FAILS(MPI_Barrier(MPI_COMM_WORLD));
  FAILS(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, group_of(LIST(0, 1, 2, 3, 4)), 0, &comm));
  CHECK(lists(MPIX_Comm_get_failed, LIST(3)) && lists(MPIX_Comm_failure_get_acked, 0, NULL));

  if (rank > 0) MPIX_Comm_failure_ack(MPI_COMM_WORLD);
  flag = ~(1 << rank);
  FAILS(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
  MPIX_Comm_ack_failed(MPI_COMM_WORLD, size, &acknowledged);
  CHECK(flag == ~23 && acknowledged == 1 && lists(MPIX_Comm_failure_get_acked, LIST(3)));
  MPIX_Comm_iagree(MPI_COMM_WORLD, &flag, &request);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);

  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank == 0) CHECK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS && got == 1);
  MPI_Comm_create_group(MPI_COMM_WORLD, group_of(LIST(0, 1, 2, 4)), 0, &comm);
  CHECK(reaches(comm, LIST(0, 1, 2, 4)));
}

// A revocation reaches ranks wherever they wait.
static void revoke_all(MPI_Comm parent) {
  int flag = 0;
  MPI_Comm comm, other;
  MPI_Comm_dup(parent, &comm);
  MPIX_Comm_agree(comm, &flag);
  if (rank == 0) MPIX_Comm_revoke(comm);
  if (rank == 1) REVOKED(MPI_Recv(&flag, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
  if (rank == 2) REVOKED(MPI_Comm_create_group(comm, group_of(LIST(0, 2)), 0, &other));
  while (!flag) MPIX_Comm_is_revoked(comm, &flag);
  MPI_Comm_free(&comm);
}

// Rank 1 dies in the usual loop, which repeats the step without it.
static void recover(MPI_Comm comm) {
  int sum = 0;
  for (int step = 0; step < 6;) {
    if (step == 3 && rank == 1) raise(SIGKILL);
    int good = MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
    if (!good) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &good) == MPI_SUCCESS && good) {
      CHECK(sum == (step < 3 ? 7 : 6));
      step++;
      continue;
    }
    MPI_Comm survivors;
    CHECK(MPIX_Comm_shrink(comm, &survivors) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    comm = survivors;
  }
  CHECK(reaches(comm, LIST(0, 2, 4)));
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm half, inter, comm;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &inter);
  tolerate();
  MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
  revoke_all(comm);
  recover(comm);
  CHECK(lists(MPIX_Comm_get_failed, LIST(3, 1)));
  MPIX_Comm_shrink(inter, &comm);
  CHECK(rank == 0 ? reaches(comm, LIST(2, 4)) : reaches(comm, LIST(0)));
  MPI_Finalize();
  if (rank == 0) puts("the survivors have finished");
}
