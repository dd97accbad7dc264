// The collectives that move data, with random forms, datatypes and displacements.
// ranks: 1 2 5
#include "coll.h"

static int lengths[MOST][MOST]; // from one rank of the world to another

static void draw_lengths(int even) {
  int length = random_length();
  for (int i = 0; i < size; i++)
    for (int j = 0; j <= i; j++) lengths[i][j] = lengths[j][i] = even ? length : random_length();
}

static int letter(int from, int to) { return from * MOST + to; }

static void bcast(group g) {
  int from = draw(&common, size), root = root_argument(g, from), length = random_length();
  buffer b = lay_out(EVEN, 1, &length);
  if (root == MPI_PROC_NULL) {
    CALL(Bcast, Ibcast, JUNK, -1, JUNK_TYPE, root, g.comm);
  } else {
    (from == rank ? put : expect)(&b, 0, from);
    CALL(Bcast, Ibcast, b.data, b.counts[0], b.type, root, g.comm);
  }
  CHECK(holds(&b));
}

// rooted gathers or scatters.
static void rooted(group g, int gathers, int arrangement) {
  draw_lengths(arrangement == EVEN);
  int hub = draw(&common, size), root = root_argument(g, hub), in_place = hub == rank && !g.inter && draw(&own, 2);
  buffer all = lay_out(arrangement, g.peers, &lengths[hub][g.first_peer]), one = lay_out(EVEN, 1, &lengths[hub][rank]);
  buffer a = {.data = JUNK, .counts = {-1}, .type = JUNK_TYPE}, o = a;
  int *counts = JUNK, *displacements = JUNK;
  if (hub == rank) {
    for (int i = 0; i < g.peers; i++) (!gathers || (in_place && i == rank) ? put : expect)(&all, i, g.first_peer + i);
    a = all, counts = all.counts, displacements = all.displacements;
  }
  if (in_place) {
    o.data = MPI_IN_PLACE;
  } else if (root != MPI_ROOT && root != MPI_PROC_NULL) {
    (gathers ? put : expect)(&one, 0, rank);
    o = one;
  }
  if (gathers && arrangement == EVEN)
    CALL(Gather, Igather, o.data, o.counts[0], o.type, a.data, a.counts[0], a.type, root, g.comm);
  else if (gathers)
    CALL(Gatherv, Igatherv, o.data, o.counts[0], o.type, a.data, counts, displacements, a.type, root, g.comm);
  else if (arrangement == EVEN)
    CALL(Scatter, Iscatter, a.data, a.counts[0], a.type, o.data, o.counts[0], o.type, root, g.comm);
  else
    CALL(Scatterv, Iscatterv, a.data, counts, displacements, a.type, o.data, o.counts[0], o.type, root, g.comm);
  CHECK(holds(&all) && holds(&one));
}

static void allgather(group g, int arrangement) {
  draw_lengths(arrangement == EVEN);
  int in_place = !g.inter && draw(&common, 2);
  buffer all = lay_out(arrangement, g.peers, &lengths[0][g.first_peer]), one = lay_out(EVEN, 1, &lengths[0][rank]);
  put(&one, 0, rank);
  for (int i = 0; i < g.peers; i++) (in_place && i == rank ? put : expect)(&all, i, g.first_peer + i);
  buffer o = in_place ? (buffer){.data = MPI_IN_PLACE, .counts = {-1}, .type = JUNK_TYPE} : one;
  if (arrangement == EVEN)
    CALL(Allgather, Iallgather, o.data, o.counts[0], o.type, all.data, all.counts[0], all.type, g.comm);
  else
    CALL(Allgatherv, Iallgatherv, o.data, o.counts[0], o.type, all.data, all.counts, all.displacements, all.type, g.comm);
  CHECK(holds(&all) && holds(&one));
}

static void alltoall(group g, int arrangement) {
  draw_lengths(arrangement == EVEN);
  int in_place = !g.inter && draw(&common, 2), *row = &lengths[rank][g.first_peer];
  buffer in = lay_out(arrangement, g.peers, row), out = lay_out(arrangement, g.peers, row);
  for (int i = 0; i < g.peers; i++) {
    put(in_place ? &in : &out, i, letter(rank, g.first_peer + i));
    expect(&in, i, letter(g.first_peer + i, rank));
  }
  buffer o = in_place ? (buffer){.data = MPI_IN_PLACE, .counts = {-1}, .type = JUNK_TYPE} : out;
  if (arrangement == EVEN)
    CALL(Alltoall, Ialltoall, o.data, o.counts[0], o.type, in.data, in.counts[0], in.type, g.comm);
  else if (arrangement == DISPLACED)
    CALL(Alltoallv, Ialltoallv, o.data, o.counts, o.displacements, o.type, in.data, in.counts, in.displacements, in.type, g.comm);
  else
    CALL(Alltoallw, Ialltoallw, o.data, o.counts, o.offsets, o.types, in.data, in.counts, in.offsets, in.types, g.comm);
  CHECK(holds(&in) && holds(&out));
}

// neighbors uses a grid of size x 1, whose second dimension leads back to each rank itself.
static void neighbors(MPI_Comm grid, int gathers, int arrangement) {
  draw_lengths(arrangement == EVEN);
  int faces[4], in_lengths[4], out_lengths[4];
  MPI_Cart_shift(grid, 0, 1, &faces[0], &faces[1]);
  MPI_Cart_shift(grid, 1, 1, &faces[2], &faces[3]);
  for (int i = 0; i < 4; i++) {
    int peer = faces[i] == MPI_PROC_NULL ? 0 : faces[i];
    in_lengths[i] = lengths[peer][gathers ? 0 : rank], out_lengths[i] = lengths[rank][gathers ? 0 : peer];
  }
  buffer in = lay_out(arrangement, 4, in_lengths), out = lay_out(gathers ? EVEN : arrangement, 4, out_lengths);
  for (int i = 0; i < 4; i++) {
    put(&out, i, letter(rank, i));
    if (faces[i] != MPI_PROC_NULL) expect(&in, i, letter(faces[i], gathers ? 0 : i ^ 1));
  }
  if (gathers && arrangement == EVEN)
    CALL(Neighbor_allgather, Ineighbor_allgather, out.data, out.counts[0], out.type, in.data, in.counts[0], in.type, grid);
  else if (gathers)
    CALL(Neighbor_allgatherv, Ineighbor_allgatherv, out.data, out.counts[0], out.type, in.data, in.counts, in.displacements, in.type, grid);
  else if (arrangement == EVEN)
    CALL(Neighbor_alltoall, Ineighbor_alltoall, out.data, out.counts[0], out.type, in.data, in.counts[0], in.type, grid);
  else if (arrangement == DISPLACED)
    CALL(Neighbor_alltoallv, Ineighbor_alltoallv, out.data, out.counts, out.displacements, out.type, in.data, in.counts, in.displacements, in.type, grid);
  else
    CALL(Neighbor_alltoallw, Ineighbor_alltoallw, out.data, out.counts, out.wide_offsets, out.types, in.data, in.counts, in.wide_offsets, in.types, grid);
  CHECK(holds(&in) && holds(&out));
}

static void all_of(group g) {
  for (int round = 0; round < 20; round++) {
    CALL(Barrier, Ibarrier, g.comm);
    bcast(g);
    for (int arrangement = EVEN; arrangement <= DISPLACED; arrangement++) {
      rooted(g, 1, arrangement);
      rooted(g, 0, arrangement);
      allgather(g, arrangement);
      alltoall(g, arrangement);
    }
    alltoall(g, TYPED);
  }
}

int main(void) {
  start_shapes();
  all_of(whole_world());
  if (size > 1) all_of(two_groups());
  for (int periodic = 0; periodic < 2; periodic++) {
    MPI_Comm grid;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size, 1}, (int[]){periodic, 1}, 0, &grid);
    for (int round = 0; round < 50; round++) neighbors(grid, round % 5 > 2, round % 5 % 3);
    MPI_Comm_free(&grid);
  }
  MPI_Finalize();
}
