// The engine keeps the descriptions of recent calls. These differ in one argument at a time, and come
// in an order in which each follows every other.
// ranks: 1 3
#include "check.h"

enum { MOST = 3 * 2 };
enum { BARRIER, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER, ALLTOALLV, KINDS };

static int turn;

static int value(int of, int i) { return 100 * turn + 10 * of + i; }

static int combined(MPI_Op op, int ranks, int i) {
  return op == MPI_MAX ? value(ranks - 1, i) : ranks * (value(0, i) + value(ranks - 1, i)) / 2;
}

// rotate sends two items to the rank some steps on, and nothing to the others.
static void rotate(int *src, int *got, int steps) {
  int out[3] = {0}, in[3] = {0}, zeros[3] = {0};
  out[(rank + steps) % size] = in[(rank - steps + size) % size] = 2;
  MPI_Alltoallv(src, out, zeros, MPI_INT, got, in, zeros, MPI_INT, MPI_COMM_WORLD);
}

static void call(int kind, int n, int root, int in_place, MPI_Op op) {
  int own[MOST], got[MOST];
  const MPI_Datatype t = MPI_INT;
  const MPI_Comm c = MPI_COMM_WORLD;
  int gathers = kind == GATHER || kind == ALLGATHER;
  in_place &= rank == root || (kind != GATHER && kind != SCATTER && kind != REDUCE);
  for (int i = 0; i < MOST; i++) {
    own[i] = value(rank, i);
    got[i] = !in_place && kind != BCAST ? -1 : gathers ? value(rank, i % n) : own[i];
  }
  void *src = in_place ? MPI_IN_PLACE : own;
#define EXPECT(length, wanted) for (int i = 0; i < (length); i++) CHECK(got[i] == (wanted))
  switch (kind) {
  case BARRIER: MPI_Barrier(c); break;
  case BCAST: MPI_Bcast(got, n, t, root, c); EXPECT(n, value(root, i)); break;
  case GATHER: MPI_Gather(src, n, t, got, n, t, root, c); EXPECT(rank == root ? n * size : 0, value(i / n, i % n)); break;
  case SCATTER: MPI_Scatter(own, n, t, in_place ? MPI_IN_PLACE : got, n, t, root, c); EXPECT(in_place ? 0 : n, value(root, rank * n + i)); break;
  case ALLGATHER: MPI_Allgather(src, n, t, got, n, t, c); EXPECT(n * size, value(i / n, i % n)); break;
  case ALLTOALL: MPI_Alltoall(src, n, t, got, n, t, c); EXPECT(n * size, value(i / n, rank * n + i % n)); break;
  case ALLTOALLV: rotate(own, got, root); EXPECT(2, value((rank - root + size) % size, i)); break;
  case REDUCE: MPI_Reduce(src, got, n, t, op, root, c); EXPECT(rank == root ? n : 0, combined(op, size, i)); break;
  case ALLREDUCE: MPI_Allreduce(src, got, n, t, op, c); EXPECT(n, combined(op, size, i)); break;
  case SCAN: MPI_Scan(src, got, n, t, op, c); EXPECT(n, combined(op, rank + 1, i)); break;
  case EXSCAN: MPI_Exscan(src, got, n, t, op, c); EXPECT(rank ? n : 0, combined(op, rank, i)); break;
  case REDUCE_SCATTER: MPI_Reduce_scatter_block(src, got, n, t, op, c); EXPECT(n, combined(op, size, rank * n + i));
  }
}

int main(void) {
  start();
  srand(1);
  for (turn = 0; turn < 4000; turn++) {
    int kind = (turn / 100 + rand() % 2) % KINDS, n = 1 + rand() % 2, root = rand() % size, in_place = rand() % 2;
    call(kind, n, root, in_place, rand() % 2 ? MPI_SUM : MPI_MAX);
  }
  // Programs give the room of a block as its count, and a repeated call allows that too.
  for (turn = 0; turn < 20; turn++) {
    int own[3], got[MOST], places[] = {0, 1, 2};
    for (int i = 0; i < 3; i++) own[i] = value(rank, i);
    int room[] = {2, 2, 2}, starts[3];
    room[rank] = 1;
    for (int i = 0, at = 0; i < 3; at += room[i++]) starts[i] = at;
    MPI_Alltoallv(own, (int[]){1, 1, 1}, places, MPI_INT, got, room, starts, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) CHECK(got[starts[i]] == value(i, rank));
  }
  MPI_Finalize();
}
