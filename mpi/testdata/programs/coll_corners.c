// What programs rely on in collectives beyond their results, and the refusal of bad arguments.
// ranks: 1 3
#include "coll.h"
#include <stdint.h>

static void types_that_ranks_mix(void) {
  int64_t one = 1, sum = 0;
  MPI_Allreduce(&one, &sum, 1, (MPI_Datatype[]){MPI_LONG, MPI_INT64_T, MPI_UNSIGNED_LONG}[rank % 3], MPI_SUM, MPI_COMM_WORLD);
  CHECK(sum == size);
  double z[2] = {1, 2};
  MPI_Allreduce(MPI_IN_PLACE, z, rank ? 2 : 1, rank ? MPI_DOUBLE : MPI_C_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
  CHECK(z[0] == size && z[1] == 2 * size);
  int least[2] = {-rank, rank};
  MPI_Allreduce(MPI_IN_PLACE, least, 1, rank ? MPI_2INT : MPI_2INTEGER, MPI_MINLOC, MPI_COMM_WORLD);
  CHECK(least[1] == size - 1);
  MPI_Allreduce(NULL, NULL, 0, rank ? MPI_INT : MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Bcast(NULL, 0, rank ? MPI_INT : MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
}

static void counts_that_are_room(void) {
  int all[MOST], counts[MOST], displacements[MOST], room[3] = {GAP, GAP, GAP};
  for (int i = 0; i < size; i++) all[i] = 10 + i, counts[i] = 1, displacements[i] = i;
  MPI_Scatterv(all, counts, displacements, MPI_INT, room, 3, MPI_INT, 0, MPI_COMM_WORLD);
  CHECK(room[0] == 10 + rank && room[1] == GAP);
  char names[MOST][8] = {""};
  MPI_Allgather(&"abcd"[rank], 5 - rank, MPI_CHAR, names, 8, MPI_CHAR, MPI_COMM_WORLD);
  for (int i = 0; i < size; i++) CHECK(strcmp(names[i], &"abcd"[i]) == 0);
}

static void absolute_addresses(void) {
  static int far;
  int near = 0, ones[MOST], zeros[MOST] = {0}, got[MOST];
  MPI_Aint addresses[2];
  MPI_Get_address(&near, &addresses[0]);
  MPI_Get_address(&far, &addresses[1]);
  MPI_Datatype both, types[MOST], ints[MOST];
  MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &both);
  MPI_Type_commit(&both);
  if (rank == 0) near = 3, far = 4;
  MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, both, MPI_SUM, MPI_COMM_WORLD);
  CHECK(near == 3 * size && far == 4 * size);
  int twos[MOST], backwards[MOST];
  for (int i = 0; i < size; i++) ones[i] = 1, twos[i] = 2, backwards[i] = -8 * i, types[i] = both, ints[i] = MPI_INT;
  near = rank;
  MPI_Alltoallw(MPI_BOTTOM, ones, zeros, types, got + 2 * size - 2, twos, backwards, ints, MPI_COMM_WORLD);
  for (int i = 0; i < size; i++) CHECK(got[2 * (size - 1 - i)] == i && got[2 * (size - 1 - i) + 1] == far);
  MPI_Type_free(&both);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
  int bytes;
  MPI_Type_size(*type, &bytes);
  for (int i = 0; i < *count * bytes / 4; i++) ((int *)inout)[i] += ((int *)in)[i];
}

// The last rank is in a receive while its reductions are needed, and their arguments have been freed.
static void many_open_at_once(void) {
  enum { OPEN = 100 };
  MPI_Request requests[OPEN];
  int sums[OPEN], token = 0;
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_dup(MPI_INT, &type);
  MPI_Op_create(add, 1, &op);
  for (int i = 0; i < OPEN; i++) {
    sums[i] = i;
    MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, type, op, comm, &requests[i]);
  }
  MPI_Comm_free(&comm), MPI_Type_free(&type), MPI_Op_free(&op);
  if (rank == size - 1 && size > 1) MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(OPEN, requests, MPI_STATUSES_IGNORE);
  if (rank == 0 && size > 1) MPI_Send(&token, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
  for (int i = 0; i < OPEN; i++) CHECK(sums[i] == i * size);
}

static void persistent_ones_in_any_order(void) {
  int mine = 0, sum, all[2 * MOST], counts[MOST], displacements[MOST];
  for (int i = 0; i < size; i++) counts[i] = 1, displacements[i] = 2 * i;
  MPI_Request request, requests[2];
  PERSISTENT(Allreduce, &mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  requests[rank % 2] = request;
  PERSISTENT(Gatherv, &mine, 1, MPI_INT, all, counts, displacements, MPI_INT, 0, MPI_COMM_WORLD);
  requests[1 - rank % 2] = request;
  memset(counts, 0, sizeof counts);
  for (int round = 0; round < 3; round++) {
    mine = round;
    MPI_Startall(2, requests);
    counts_that_are_room();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(sum == round * size && (rank > 0 || all[2 * size - 2] == round));
  }
  MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void bad_arguments(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  int x[2 * MOST] = {0}, y[2 * MOST], negative[MOST] = {-1}, zeros[MOST] = {0};
  REFUSED(MPI_Bcast(x, 1, MPI_INT, size, world), MPI_ERR_ROOT);
  REFUSED(MPI_Bcast(x, 1, MPI_INT, MPI_ROOT, world), MPI_ERR_ROOT);
  REFUSED(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Allreduce(x, NULL, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Allreduce(x, y, -1, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
  REFUSED(MPI_Allreduce(x, y, 1, MPI_DATATYPE_NULL, MPI_SUM, world), MPI_ERR_TYPE);
  REFUSED(MPI_Allreduce(x, y, 1, MPI_FLOAT, MPI_BAND, world), MPI_ERR_OP);
  REFUSED(MPI_Scan(x, y, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);
  REFUSED(MPI_Allgather(x, 2, MPI_INT, y, 1, MPI_INT, world), MPI_ERR_TRUNCATE);
  REFUSED(MPI_Alltoallv(x, negative, zeros, MPI_INT, y, zeros, zeros, MPI_INT, world), MPI_ERR_COUNT);
  REFUSED(MPI_Alltoallv(x, NULL, zeros, MPI_INT, y, zeros, zeros, MPI_INT, world), MPI_ERR_ARG);
  REFUSED(MPI_Reduce_scatter(x, y, negative, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
  REFUSED(MPI_Neighbor_alltoall(x, 1, MPI_INT, y, 1, MPI_INT, world), MPI_ERR_TOPOLOGY);
  CHECK(MPI_Barrier(world) == MPI_SUCCESS);
}

#if MPI_VERSION >= 4
static void large_count_forms(void) {
  MPI_Count counts[MOST];
  MPI_Aint displacements[MOST];
  int all[MOST];
  for (int i = 0; i < size; i++) counts[i] = 1, displacements[i] = ((MPI_Aint)1 << 32) + i;
  MPI_Allgatherv_c(&rank, 1, MPI_INT, (void *)((uintptr_t)all - ((uintptr_t)4 << 32)), counts, displacements, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < size; i++) CHECK(all[i] == i);
}
#endif

int main(void) {
  start();
  types_that_ranks_mix();
  counts_that_are_room();
  absolute_addresses();
  many_open_at_once();
  persistent_ones_in_any_order();
#if MPI_VERSION >= 4
  large_count_forms();
#endif
  bad_arguments();
  MPI_Finalize();
}
