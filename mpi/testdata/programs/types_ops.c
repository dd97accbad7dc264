// ranks: 1 3
// Operators agree with C's arithmetic, and the program's own see their operands as the datatype lays them out.
#include "check.h"
#include <complex.h>
#include <stddef.h>
#include <stdint.h>

static void like_c(void) {
  for (int i = 1; i < 200; i++) {
    long double x = 1.0L / i, y = -7.0L / (i + 2), sum = y, product = y, most = y;
    MPI_Reduce_local(&x, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM);
    MPI_Reduce_local(&x, &product, 1, MPI_LONG_DOUBLE, MPI_PROD);
    MPI_Reduce_local(&x, &most, 1, MPI_LONG_DOUBLE, MPI_MAX);
    CHECK(sum == x + y && product == x * y && most == x);
  }
  long double complex z = 2 + 3 * I, w = 4 - I;
  MPI_Reduce_local(&z, &w, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD);
  CHECK(w == 11 + 10 * I);
}

static void locations(void) {
  enum { N = 4000 };
  static struct { short value; int index; } a[N], b[N];
  for (int i = 0; i < N; i++) a[i].value = i % 3, a[i].index = 1, b[i].value = 1, b[i].index = 2;
  MPI_Reduce_local(a, b, N, MPI_SHORT_INT, MPI_MAXLOC);
  for (int i = 0; i < N; i++) CHECK(b[i].value == (i % 3 == 2 ? 2 : 1) && b[i].index == (i % 3 ? 1 : 2));
}

static void derived(void) {
  int a[] = {1, 2, 3}, b[] = {10, 20, 30};
  MPI_Datatype ends;
  MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
  MPI_Type_commit(&ends);
  MPI_Reduce_local(a, b, 1, ends, MPI_SUM);
  CHECK(b[0] == 11 && b[1] == 20 && b[2] == 33);
}

// An affine map, whose composition is not commutative. The tag is no part of its datatype.
struct map {
  int tag;
  unsigned scale;
  uint64_t shift;
};
static MPI_Datatype map_type;

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
  struct map *f = in, *g = inout;
  CHECK(*type == map_type && (uintptr_t)in % 8 == 0 && (uintptr_t)inout % 8 == 0);
  for (int i = 0; i < *count; i++) g[i] = (struct map){g[i].tag, f[i].scale * g[i].scale, f[i].scale * g[i].shift + f[i].shift};
}

static struct map map_of(int of, int i) { return (struct map){of, of + 2, i + of}; }

static void own_operator(void) {
  enum { N = 10000 };
  static struct map mine[N], all[N];
  MPI_Datatype fields;
  MPI_Op op;
  int commutative;
  MPI_Aint offsets[] = {offsetof(struct map, scale), offsetof(struct map, shift)};
  MPI_Type_create_struct(2, (int[]){1, 1}, offsets, (MPI_Datatype[]){MPI_UNSIGNED, MPI_UINT64_T}, &fields);
  MPI_Type_create_resized(fields, 0, sizeof(struct map), &map_type);
  MPI_Type_commit(&map_type);
  MPI_Op_create(compose, 0, &op);
  MPI_Op_commutative(op, &commutative);
  CHECK(!commutative);
  for (int i = 0; i < N; i++) mine[i] = map_of(rank, i), all[i].tag = -1;
  MPI_Allreduce(mine, all, N, map_type, op, MPI_COMM_WORLD);
  for (int i = 0; i < N; i += 7) {
    struct map want = map_of(size - 1, i);
    for (int r = size - 2; r >= 0; r--) MPI_Reduce_local((struct map[]){map_of(r, i)}, &want, 1, map_type, op);
    CHECK(all[i].tag == -1 && all[i].scale == want.scale && all[i].shift == want.shift);
  }
  struct map f = {0, 2, 1}, g = {0, 3, 5};
  MPI_Reduce_local(&f, &g, 1, map_type, op);
  CHECK(g.scale == 6 && g.shift == 11);
  REFUSED(MPI_Reduce_local(&f, &g, 1, map_type, MPI_SUM), MPI_ERR_OP);
  MPI_Op_free(&op);
  CHECK(op == MPI_OP_NULL);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) { memcpy(inout, in, *count * sizeof(int)); }

// Ranks agree on the result even of an operator that is wrongly declared commutative.
static void ranks_agree(void) {
  MPI_Op op;
  int chosen = rank, lowest;
  MPI_Op_create(keep_first, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, &chosen, 1, MPI_INT, op, MPI_COMM_WORLD);
  MPI_Allreduce(&chosen, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  CHECK(chosen == lowest);
}

static void refusals(void) {
  double x = 1, y = 2;
  MPI_Op op = MPI_SUM;
  REFUSED(MPI_Op_free(&op), MPI_ERR_OP);
  REFUSED(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG);
  REFUSED(MPI_Reduce_local(&x, &y, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
  REFUSED(MPI_Reduce_local(&x, &y, 1, MPI_DOUBLE, MPI_MAXLOC), MPI_ERR_OP);
  REFUSED(MPI_Reduce_local(&x, &y, 1, MPI_DOUBLE, MPI_REPLACE), MPI_ERR_OP);
  REFUSED(MPI_Reduce_local(MPI_IN_PLACE, &y, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER);
}

int main(void) {
  start();
  like_c();
  locations();
  derived();
  ranks_agree();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  own_operator();
  refusals();
  MPI_Finalize();
}
