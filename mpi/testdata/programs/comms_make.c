// ranks: 4
// flags:
// flags: --strict --transport tcp
#include "comms.h"

static int refuse_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) { return MPI_ERR_NAME; }

static void duplicates(void) {
  MPI_Comm parent, child, late[2];
  int key, flag, length;
  void *value;
  char name[MPI_MAX_OBJECT_NAME];
  MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  MPI_Comm_set_name(parent, "parent");
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(parent, key, &rank);
  MPI_Comm_dup(parent, &child);
  MPI_Comm_get_attr(child, key, &value, &flag);
  MPI_Comm_get_name(child, name, &length);
  CHECK(flag && value == &rank && length == 0);
  MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
  CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
  CHECK(compared(parent, child) == MPI_CONGRUENT && compared(child, child) == MPI_IDENT);
  REFUSED(MPI_Comm_remote_size(child, &flag), MPI_ERR_COMM); // so it has inherited the handler
  MPI_Comm_disconnect(&child);
  CHECK(child == MPI_COMM_NULL);

  // Rank 1 starts only after rank 0 has returned, and both go on with the parent.
  MPI_Request requests[2];
  if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2; i++) MPI_Comm_idup(parent, &late[i], &requests[i]);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, parent);
  MPI_Comm_dup(parent, &child);
  MPI_Comm_free(&parent);
  for (int i = 1; i >= 0; i--) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    CHECK(reaches(late[i], LIST(0, 1, 2, 3)));
  }

  MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(child, key, NULL);
  REFUSED(MPI_Comm_dup(child, &parent), MPI_ERR_NAME);
  CHECK(parent == MPI_COMM_NULL && reaches(child, LIST(0, 1, 2, 3)));
  parent = MPI_COMM_WORLD;
  REFUSED(MPI_Comm_free(&parent), MPI_ERR_COMM);
}

static void frees_while_pending(void) {
  static int data[1 << 16];
  MPI_Comm comm;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (rank == 0) MPI_Irecv(data, 1 << 16, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
  if (rank != 1) MPI_Comm_free(&comm);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    data[60000] = 7;
    MPI_Isend(data, 1 << 16, MPI_INT, 0, 0, comm, &request);
    MPI_Comm_free(&comm);
  }
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && data[60000] == (rank < 2 ? 7 : 0));
}

static void subsets(void) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 9, rank == 0, &comm);
  CHECK(rank == 1 ? comm == MPI_COMM_NULL : reaches(comm, LIST(2, 3, 0)));
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  CHECK(compared(comm, MPI_COMM_WORLD) == MPI_SIMILAR && compared(comm, MPI_COMM_SELF) == MPI_UNEQUAL);
  int pair[] = {rank | 2, rank & 1};
  MPI_Comm_create(MPI_COMM_WORLD, group_of(2, pair), &comm);
  CHECK(reaches(comm, 2, pair));
  REFUSED(MPI_Comm_create(comm, group_of(LIST(0, 1)), &comm), MPI_ERR_GROUP);
  MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, -rank, MPI_INFO_NULL, &comm);
  CHECK(rank == 0 ? comm == MPI_COMM_NULL : reaches(comm, LIST(3, 2, 1)));
  MPI_Comm_get_parent(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

// A receive with both wildcards stays pending through calls that have no collective to run on.
static void handshakes(void) {
  MPI_Comm comm;
  MPI_Request wild;
  int got, flag;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wild);
  for (int round = 0; round < 3; round++) {
    MPI_Comm_create_group(MPI_COMM_WORLD, group_of(LIST(3, 0, 2)), 5, &comm);
    CHECK(rank == 1 ? comm == MPI_COMM_NULL : reaches(comm, LIST(3, 0, 2)));
  }
#if MPI_VERSION >= 4
  if (rank < 2) {
    MPI_Comm_create_from_group(group_of(LIST(1, 0)), "pair", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    CHECK(reaches(comm, LIST(1, 0)));
  }
#endif
  if (rank < 3) {
    MPI_Group group = rank == 2 ? group_of(LIST(0, 2, 1)) : group_of(LIST(0, 1, 2));
    REFUSED(MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &comm), MPI_ERR_NOT_SAME);
    CHECK(comm == MPI_COMM_NULL);
  }
  MPI_Test(&wild, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Cancel(&wild);
  MPI_Wait(&wild, MPI_STATUS_IGNORE);
}

static int hinted(MPI_Comm comm, const char *key, const char *expected) {
  MPI_Info info;
  char value[64];
  int flag;
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get(info, key, 63, value, &flag);
  return expected ? flag && strcmp(value, expected) == 0 : !flag;
}

static void hints(void) {
  MPI_Info info;
  MPI_Comm comm, copy;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  MPI_Info_set(info, "unknown", "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
  MPI_Comm_dup(comm, &copy);
  CHECK(hinted(comm, "mpi_assert_no_any_tag", "true") && hinted(comm, "unknown", NULL));
  CHECK(hinted(copy, "mpi_assert_no_any_tag", "false"));
#if MPI_VERSION >= 4
  MPI_Info_set(info, "mpi_hw_resource_type", rank < 2 ? "hwloc://Machine" : "teapot");
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
  CHECK(rank < 2 ? reaches(comm, LIST(0, 1)) : comm == MPI_COMM_NULL);
#endif
#if MPICH_NUMVERSION >= 40200000 // earlier releases give the type another number
  MPI_Info_set(info, "nbhd_common_dirname", (const char *[]){"/", "/dev", "/dev/..", "/dev/null/none"}[rank]);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPIX_COMM_TYPE_NEIGHBORHOOD, 0, info, &comm);
  CHECK(rank == 3 ? comm == MPI_COMM_NULL : rank == 1 ? reaches(comm, LIST(1)) : reaches(comm, LIST(0, 2)));
#endif
#ifdef OPEN_MPI
  MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HOST, -rank, MPI_INFO_NULL, &comm);
  CHECK(reaches(comm, LIST(3, 2, 1, 0)));
#endif
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  duplicates();
  frees_while_pending();
  subsets();
  handshakes();
  hints();
  MPI_Finalize();
}
