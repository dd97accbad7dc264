// ranks: 4
// flags: --transport shm
// flags: --transport tcp
#include <complex.h>
#include <stdbool.h>

#include "rma.h"

enum { INTS = 60000 };

// COMBINES has every rank combine three elements into rank 0, which starts with those of rank -1. It
// compares the outcome with MPI_Reduce_local's.
#define COMBINES(T, type, op, same, ...)                                                   \
  do {                                                                                     \
    T all[17][3], *part = w->base;                                                         \
    for (int r = -1; r < size; r++)                                                        \
      for (int i = 0; i < 3; i++) all[r + 1][i] = (T){__VA_ARGS__};                        \
    memcpy(part, all[0], sizeof all[0]);                                                   \
    MPI_Win_fence(0, w->win);                                                              \
    MPI_Accumulate(all[rank + 1], 3, type, 0, at(w, 0, 0), 3, type, op, w->win);           \
    MPI_Win_fence(0, w->win);                                                              \
    for (int r = 0; r < size; r++) MPI_Reduce_local(all[r + 1], all[0], 3, type, op);      \
    for (int i = 0; i < 3 && rank == 0; i++) CHECK(same(part[i], all[0][i]));              \
  } while (0)
#define EQUAL(a, b) (a == b)
#define EQUAL_PAIRS(a, b) (a.value == b.value && a.index == b.index)
#define LOCATES(V, type)                                               \
  do {                                                                 \
    typedef struct {                                                   \
      V value;                                                         \
      int index;                                                       \
    } pair;                                                            \
    COMBINES(pair, type, MPI_MAXLOC, EQUAL_PAIRS, (r + i) % 2, 9 - r); \
    COMBINES(pair, type, MPI_MINLOC, EQUAL_PAIRS, -r * i, 9 - r);      \
  } while (0)

static void operators(window *w) {
  COMBINES(short, MPI_SHORT, MPI_PROD, EQUAL, r + i + 2);
  COMBINES(unsigned char, MPI_BYTE, MPI_BXOR, EQUAL, r * 37 + i);
  COMBINES(bool, MPI_C_BOOL, MPI_LXOR, EQUAL, r < i);
  COMBINES(long, MPI_LONG, MPI_LAND, EQUAL, r + 2 * i);
  COMBINES(float, MPI_FLOAT, MPI_MIN, EQUAL, 1 - r * i);
  COMBINES(long double, MPI_LONG_DOUBLE, MPI_SUM, EQUAL, 0x1p60L + r + i);
  COMBINES(double complex, MPI_C_DOUBLE_COMPLEX, MPI_PROD, EQUAL, r + 2 + i * I);
  COMBINES(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, EQUAL, r + 2 + i * I);
  LOCATES(short, MPI_SHORT_INT);
  LOCATES(int, MPI_2INT);
  LOCATES(double, MPI_DOUBLE_INT);
  LOCATES(long double, MPI_LONG_DOUBLE_INT);
  memset(w->base, 0, INTS * sizeof(int));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
}

// Strided, contiguous and single updates of the same elements lose nothing to each other.
static void contention(window *w) {
  enum { ROUNDS = 10 };
  static int ones[INTS], old[INTS];
  for (int i = 0; i < INTS; i++) ones[i] = 1;
  MPI_Datatype evens;
  MPI_Type_vector(INTS / 2, 1, 2, MPI_INT, &evens);
  MPI_Type_commit(&evens);
  MPI_Win_lock_all(0, w->win);
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Accumulate(ones, INTS / 2, MPI_INT, 1, at(w, 1, 0), 1, evens, MPI_SUM, w->win);
    MPI_Accumulate(ones, INTS, MPI_INT, 1, at(w, 1, 0), INTS, MPI_INT, MPI_SUM, w->win);
    for (int seen = 0, guess = -1; seen != guess;) {
      guess = seen;
      MPI_Compare_and_swap(&(int){guess + 1}, &seen, &seen, MPI_INT, 1, at(w, 1, 0), w->win);
      MPI_Win_flush_local(1, w->win);
    }
  }
  MPI_Win_flush_all(w->win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, old, INTS, MPI_INT, 1, at(w, 1, 0), INTS, MPI_INT, MPI_NO_OP, w->win);
  MPI_Win_unlock_all(w->win);
  for (int i = 0; i < INTS; i++) CHECK(old[i] == size * ROUNDS * (1 + (i % 2 == 0) + (i == 0)));
  MPI_Type_free(&evens);
  MPI_Barrier(MPI_COMM_WORLD);
}

// One origin's updates keep their order, whatever their datatypes. An origin may be shorter than its
// target, or be its own result, and a target may name an element twice.
static void order(window *w) {
  int right = (rank + 1) % size, both = 100, old[3];
  MPI_Aint place = at(w, right, 0);
  MPI_Datatype twice;
  MPI_Type_create_indexed_block(3, 1, (int[]){2, 0, 2}, MPI_INT, &twice);
  MPI_Type_commit(&twice);
  int values[] = {1, 2, 3}, tens[] = {10, 20, 30};
  MPI_Win_lock(MPI_LOCK_SHARED, right, 0, w->win);
  MPI_Accumulate(values, 3, MPI_INT, right, place, 3, MPI_INT, MPI_REPLACE, w->win);
  MPI_Accumulate(tens, 3, MPI_INT, right, place, 1, twice, MPI_SUM, w->win);
  MPI_Fetch_and_op(&both, &both, MPI_INT, right, place, MPI_SUM, w->win);
  MPI_Get_accumulate(tens, 1, MPI_INT, old, 3, MPI_INT, right, place, 3, MPI_INT, MPI_PROD, w->win);
  MPI_Win_flush(right, w->win);
  CHECK(both == 21 && old[0] == 121 && old[1] == 2 && old[2] == 43);
  MPI_Get(old, 3, MPI_INT, right, place, 3, MPI_INT, w->win);
  MPI_Win_unlock(right, w->win);
  CHECK(old[0] == 1210 && old[1] == 2 && old[2] == 43);
  MPI_Type_free(&twice);
}

int main(void) {
  start();
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    window w = open_window(flavor, INTS * sizeof(int));
    operators(&w);
    contention(&w);
    order(&w);
    close_window(&w);
  }
  return MPI_Finalize();
}
