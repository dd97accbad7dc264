// ranks: 5
// flags:
// flags: --strict --transport nats
#include "comms.h"

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int odd = rank % 2, groups[2][3] = {{0, 2, 4}, {1, 3}}, sizes[] = {3, 2}, got, flag;
  MPI_Comm half, inter, comm;
  MPI_Request request;
  MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);

  // The leaders are ranks 4 and 1, and only they need the communicator between them.
  int leads = rank == 4 || rank == 1;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Intercomm_create(half, odd ? 0 : 2, leads ? MPI_COMM_WORLD : MPI_COMM_NULL, leads ? 5 - rank : -9, 7, &inter);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag && reaches(inter, sizes[!odd], groups[!odd]));
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Group remote;
  MPI_Comm_remote_group(inter, &remote);
  MPI_Group_compare(remote, group_of(sizes[!odd], groups[!odd]), &got);
  CHECK(got == MPI_IDENT && compared(inter, half) == MPI_UNEQUAL);
  MPI_Comm_idup(inter, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(compared(inter, comm) == MPI_CONGRUENT && reaches(comm, sizes[!odd], groups[!odd]));

  MPI_Intercomm_merge(inter, !odd, &comm);
  CHECK(reaches(comm, LIST(1, 3, 0, 2, 4)));
  MPI_Intercomm_merge(inter, 1, &comm);
  CHECK(reaches(comm, LIST(1, 3, 0, 2, 4))); // the lower leader's group is first

  MPI_Comm_split(inter, rank == 2, -rank, &comm); // only one group has the color of rank 2
  CHECK(rank == 2 ? comm == MPI_COMM_NULL : odd ? reaches(comm, LIST(4, 0)) : reaches(comm, LIST(3, 1)));
  MPI_Comm_create(inter, odd ? group_of(LIST(3)) : group_of(LIST(2, 0)), &comm);
  CHECK(leads ? comm == MPI_COMM_NULL : odd ? reaches(comm, LIST(2, 0)) : reaches(comm, LIST(3)));
  MPI_Comm_create(inter, odd ? MPI_GROUP_EMPTY : group_of(LIST(0)), &comm);
  CHECK(comm == MPI_COMM_NULL);

#if MPI_VERSION >= 4
  MPI_Intercomm_create_from_groups(group_of(sizes[odd], groups[odd]), 1, remote, 1, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  CHECK(compared(inter, comm) == MPI_CONGRUENT && reaches(comm, sizes[!odd], groups[!odd]));
#endif

  REFUSED(MPI_Intercomm_merge(half, 0, &comm), MPI_ERR_COMM);
  REFUSED(MPI_Intercomm_create(inter, 0, MPI_COMM_WORLD, 0, 0, &comm), MPI_ERR_COMM);
  REFUSED(MPI_Intercomm_create(half, 3, MPI_COMM_WORLD, 0, 0, &comm), MPI_ERR_RANK);
  REFUSED(MPI_Intercomm_create(MPI_COMM_WORLD, rank, MPI_COMM_WORLD, 0, 0, &comm), MPI_ERR_RANK);
  MPI_Finalize();
}
