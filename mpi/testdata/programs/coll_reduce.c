// The reductions, with random forms, datatypes and operators, against a serial oracle.
// ranks: 1 2 5
#include "coll.h"

// A pair of integers is the function x -> a*x + b. Composing them does not commute.
static void compose(unsigned *a, unsigned *b, unsigned left_a, unsigned left_b) {
  *b = left_a * *b + left_b;
  *a = left_a * *a;
}

static void compose_items(void *in, void *inout, int *count, MPI_Datatype *type) {
  int bytes, me;
  MPI_Type_size(*type, &bytes); // an operator may make local calls
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  CHECK(bytes == 8 && me == rank);
  buffer b = {0};
  for (int i = 0; i < SHAPES; i++)
    if (shapes[i].type == *type) b.shapes[0] = shapes[i];
  unsigned *left = in, *right = inout;
  for (int k = 0; k < 2 * *count; k += 2) {
    int first = place(&b, 0, k), second = place(&b, 0, k + 1);
    compose(&right[first], &right[second], left[first], left[second]);
  }
}

static MPI_Op composition, op;

static unsigned value(int from, int k) { return (from + 1) * 2654435761u + k * 2 + (from & 1 ? 0 : 1); }

static void give(buffer *b, int from) {
  for (int k = 0; k < b->ints[0]; k++) b->data[place(b, 0, k)] = b->want[place(b, 0, k)] = value(from, k);
}

// expect_reduced wants some ranks' integers from a place on.
static void expect_reduced(buffer *b, int first, int ranks, int skip, int ints) {
  for (int k = 0; k < ints && ranks > 0; k += 2) {
    unsigned x = value(first + ranks - 1, skip + k), y = value(first + ranks - 1, skip + k + 1);
    for (int from = first + ranks - 2; from >= first; from--) {
      unsigned p = value(from, skip + k), q = value(from, skip + k + 1);
      if (op == composition) compose(&x, &y, p, q);
      if (op == MPI_SUM) x += p, y += q;
      if (op == MPI_BXOR) x ^= p, y ^= q;
    }
    b->want[place(b, 0, k)] = x, b->want[place(b, 0, k + 1)] = y;
  }
}

enum { ALLREDUCE, REDUCE, SCATTER, SCATTER_BLOCK, SCAN, EXSCAN, KINDS };

static void reduction(group g, int kind) {
  int which = draw(&common, 3), length = random_length(), hub = draw(&common, size), root = root_argument(g, hub);
  op = (MPI_Op[]){composition, MPI_SUM, MPI_BXOR}[which];
  shape s = shapes[(int[]){PAIRS + draw(&own, 3), draw(&own, BYTES), draw(&own, SHAPES)}[which]];
  int total = length, kept = length, skip = 0, counts[MOST];
  if (kind == SCATTER || kind == SCATTER_BLOCK) {
    // Both groups have the same total. Uneven blocks leave the first rank nothing.
    int uneven = kind == SCATTER && g.size > 1, each = length * g.peers;
    total = each * g.size;
    for (int i = 0; i < g.size; i++) counts[i] = (uneven && i < 2 ? 2 * i : 1) * each * 4 / s.bytes;
    kept = counts[g.rank] * s.bytes / 4, skip = uneven && g.rank == 1 ? 0 : g.rank * each;
  }
  int in_place = !g.inter && draw(&common, 2) && (kind != REDUCE || hub == rank), count = length * 4 / s.bytes;
  buffer src = lay_out_as(s, EVEN, 1, &total), dst = lay_out_as(s, EVEN, 1, in_place ? &total : &kept);
  give(in_place ? &dst : &src, rank);
  int ranks = kind == SCAN ? rank + 1 : kind == EXSCAN ? rank : kind == REDUCE && hub != rank ? 0 : g.peers;
  expect_reduced(&dst, g.first_peer, ranks, skip, kept);
  void *send = in_place ? MPI_IN_PLACE : src.data, *recv = ranks == 0 && !in_place ? NULL : dst.data;
  switch (kind) {
  case ALLREDUCE: CALL(Allreduce, Iallreduce, send, recv, count, s.type, op, g.comm); break;
  case REDUCE: CALL(Reduce, Ireduce, root == MPI_ROOT || root == MPI_PROC_NULL ? JUNK : send, recv, count, s.type, op, root, g.comm); break;
  case SCATTER: CALL(Reduce_scatter, Ireduce_scatter, send, recv, counts, s.type, op, g.comm); break;
  case SCATTER_BLOCK: CALL(Reduce_scatter_block, Ireduce_scatter_block, send, recv, counts[0], s.type, op, g.comm); break;
  case SCAN: CALL(Scan, Iscan, send, recv, count, s.type, op, g.comm); break;
  case EXSCAN: CALL(Exscan, Iexscan, send, recv, count, s.type, op, g.comm); break;
  }
  CHECK(holds(&dst) && holds(&src));
}

int main(void) {
  start_shapes();
  MPI_Op_create(compose_items, 0, &composition);
  for (int round = 0; round < 40 * KINDS; round++) reduction(whole_world(), round % KINDS);
  if (size > 1) {
    group g = two_groups();
    for (int round = 0; round < 30 * SCAN; round++) reduction(g, round % SCAN);
  }
  MPI_Finalize();
}
