// What the programs about communicators share.
#pragma once
#include "check.h"

// LIST stands for the length of a list of integers, and the list.
#define LIST(...) (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), (int[]){__VA_ARGS__}

static inline MPI_Group group_of(int n, const int *members) {
  MPI_Group world, group;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, n, members, &group);
  MPI_Group_free(&world);
  return group;
}

// reaches is collective. It reports whether the peers of a communicator are some ranks of the world.
static inline int reaches(MPI_Comm comm, int n, const int *members) {
  int inter, peers, good = 1;
  MPI_Comm_test_inter(comm, &inter);
  (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
  if (peers != n) return 0;
  MPI_Request sends[n];
  for (int i = 0; i < n; i++) MPI_Isend(&rank, 1, MPI_INT, i, 0, comm, &sends[i]);
  for (int i = 0; i < n; i++) {
    int got = -1;
    MPI_Recv(&got, 1, MPI_INT, i, 0, comm, MPI_STATUS_IGNORE);
    good &= got == members[i];
  }
  MPI_Waitall(n, sends, MPI_STATUSES_IGNORE);
  return good && MPI_Barrier(comm) == MPI_SUCCESS;
}

static inline int compared(MPI_Comm a, MPI_Comm b) {
  int result;
  MPI_Comm_compare(a, b, &result);
  return result;
}
