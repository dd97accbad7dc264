// ranks: 1 3
// flags: --transport shm
// flags: --transport tcp
// flags: --strict
//
// Each rank makes random accesses to its right neighbour, with random datatypes on both sides and in each
// kind of epoch, and keeps a model of that rank's part.
#include "rma.h"

enum { MOST = 20000, INTS = 4 * MOST, ROUNDS = 48 };

// A shape is count items of a datatype, and the index of each int in them.
typedef struct {
  MPI_Datatype type;
  int count, first, index[MOST];
} shape;

static unsigned seed;
static int below(int n) { return rand_r(&seed) % n; }

// The number of ints is a multiple of 4. Their indices count from first, so they may be negative.
static void choose(shape *s, int n) {
  int kind = below(6);
  s->count = 1;
  s->first = below(8) + (kind == 2 ? 2 * n : 0);
  for (int i = 0; i < n; i++) {
    int indices[] = {i, i / 2 * 5 + i % 2, -2 * i, 3 * i + below(3), i % 4 * (n / 4) + i / 4, i / 2 * 3 + i % 2 * 2};
    s->index[i] = indices[kind];
  }
  MPI_Datatype item;
  switch (kind) {
  case 0: MPI_Type_dup(MPI_INT, &s->type), s->count = n; break;
  case 1: MPI_Type_vector(n / 2, 2, 5, MPI_INT, &s->type); break;
  case 2: MPI_Type_vector(n, 1, -2, MPI_INT, &s->type); break;
  case 3: MPI_Type_create_indexed_block(n, 1, s->index, MPI_INT, &s->type); break;
  case 4:
    MPI_Type_vector(4, 1, n / 4, MPI_INT, &item);
    MPI_Type_create_resized(item, 0, sizeof(int), &s->type), s->count = n / 4;
    MPI_Type_free(&item);
    break;
  default: MPI_Type_vector(2, 1, 2, MPI_INT, &s->type), s->count = n / 2;
  }
  MPI_Type_commit(&s->type);
}

enum synchronization { FENCE, POST, LOCK, LOCK_ALL, SYNCHRONIZATIONS };
static MPI_Group left_group, right_group;
static int left, right;

static void begin(window *w, enum synchronization how) {
  if (how == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
  if (how == POST) MPI_Win_start(right_group, 0, w->win), MPI_Win_post(left_group, 0, w->win);
  if (how == LOCK) MPI_Win_lock(below(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, right, 0, w->win);
  if (how == LOCK_ALL) MPI_Win_lock_all(0, w->win);
}

static void end(window *w, enum synchronization how) {
  if (how == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
  if (how == POST) MPI_Win_complete(w->win), MPI_Win_wait(w->win);
  if (how == LOCK) MPI_Win_unlock(right, w->win);
  if (how == LOCK_ALL) MPI_Win_unlock_all(w->win);
}

static int model[INTS], source[INTS], result[INTS], expected[INTS];
static shape from, into, target;

static void access_once(window *w, enum synchronization how) {
  int n = below(4) ? 4 + 4 * below(10) : MOST, action = below(5), waited = how >= LOCK && below(2), reach = 3 * n + 8;
  choose(&from, n), choose(&into, n), choose(&target, n);
  MPI_Op op = below(2) ? MPI_SUM : MPI_REPLACE;
  if (action == 4) op = MPI_NO_OP;
  for (int i = 0; i < reach; i++) source[i] = i * 7 % 1000 + n, result[i] = expected[i] = -1;
  for (int i = 0; i < n; i++) {
    int *there = &model[target.first + target.index[i]], operand = source[from.first + from.index[i]];
    if (action == 1 || action >= 3) expected[into.first + into.index[i]] = *there;
    if (action != 1 && action != 4) *there = action && op == MPI_SUM ? *there + operand : operand;
  }
#define FROM source + from.first, from.count, from.type
#define INTO result + into.first, into.count, into.type
#define TARGET right, at(w, right, target.first), target.count, target.type
  MPI_Request request = MPI_REQUEST_NULL;
  begin(w, how);
  switch (action) {
  case 0: waited ? MPI_Rput(FROM, TARGET, w->win, &request) : MPI_Put(FROM, TARGET, w->win); break;
  case 1: waited ? MPI_Rget(INTO, TARGET, w->win, &request) : MPI_Get(INTO, TARGET, w->win); break;
  case 2: waited ? MPI_Raccumulate(FROM, TARGET, op, w->win, &request) : MPI_Accumulate(FROM, TARGET, op, w->win); break;
  default: waited ? MPI_Rget_accumulate(FROM, INTO, TARGET, op, w->win, &request) : MPI_Get_accumulate(FROM, INTO, TARGET, op, w->win);
  }
  MPI_Type_free(&from.type), MPI_Type_free(&into.type), MPI_Type_free(&target.type);
  if (how >= LOCK) {
    if (waited) MPI_Wait(&request, MPI_STATUS_IGNORE);
    else if (how == LOCK) MPI_Win_flush_local(right, w->win);
    else MPI_Win_flush_local_all(w->win);
    CHECK(!memcmp(result, expected, reach * sizeof(int)));
    memset(source, 0, reach * sizeof(int));
  }
  end(w, how);
  CHECK(!memcmp(result, expected, reach * sizeof(int)));
}

int main(void) {
  start();
  seed = rank, left = (rank + size - 1) % size, right = (rank + 1) % size;
  left_group = group_of(left), right_group = group_of(right);
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    window w = open_window(flavor, sizeof model);
    memset(model, 0, sizeof model);
    for (int round = 0; round < ROUNDS; round++) access_once(&w, round * SYNCHRONIZATIONS / ROUNDS);
    MPI_Sendrecv(model, INTS, MPI_INT, right, 0, expected, INTS, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w.win);
    CHECK(!memcmp(w.base, expected, sizeof model));
    MPI_Win_unlock(rank, w.win);
    close_window(&w);
  }
  return MPI_Finalize();
}
