// What the tests of collectives share: buffers of integers that each rank lays out in its own way.
#pragma once
#include "check.h"
#ifdef OPEN_MPI
// Open MPI 4 has the persistent collectives as an extension, which its packages may leave out.
#define PERSISTENT(name, ...)                              \
  do {                                                     \
    extern int MPIX_##name##_init();                       \
    MPIX_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
  } while (0)
#else
#define PERSISTENT(name, ...) MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request)
#endif

enum { MOST = 16, GAP = -1 };

// All ranks draw the same numbers from common, and different ones from own.
static unsigned common = 1, own;

static inline int draw(unsigned *state, int below) {
  *state = *state * 1664525 + 1013904223;
  return (*state >> 12) % below;
}

// CALL makes a collective in a random form.
#define CALL(name, immediate, ...)                  \
  do {                                              \
    MPI_Request request;                            \
    int form = draw(&common, 3);                    \
    if (form == 0) {                                \
      MPI_##name(__VA_ARGS__);                      \
    } else if (form == 1) {                         \
      MPI_##immediate(__VA_ARGS__, &request);       \
      MPI_Wait(&request, MPI_STATUS_IGNORE);        \
    } else {                                        \
      PERSISTENT(name, __VA_ARGS__);                \
      MPI_Start(&request);                          \
      MPI_Wait(&request, MPI_STATUS_IGNORE);        \
      MPI_Request_free(&request);                   \
    }                                               \
  } while (0)

// A shape is a datatype for an even number of integers. The k-th lies at (k ^ swap) * step.
typedef struct {
  MPI_Datatype type;
  int bytes, step, swap;
} shape;

enum { PLAIN, SPACED, PAIRS, SPACED_PAIRS, SWAPPED, BYTES, SHAPES };
static shape shapes[SHAPES];

static inline void start_shapes(void) {
  start();
  own = 77 * rank + 5;
  MPI_Datatype spaced, pairs, spaced_pairs, swapped;
  MPI_Type_create_resized(MPI_INT, 0, 8, &spaced);
  MPI_Type_contiguous(2, MPI_INT, &pairs);
  MPI_Type_contiguous(2, spaced, &spaced_pairs);
  MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &swapped);
  shape all[] = {{MPI_INT, 4, 1, 0}, {spaced, 4, 2, 0}, {pairs, 8, 1, 0}, {spaced_pairs, 8, 2, 0}, {swapped, 8, 1, 1}, {MPI_BYTE, 1, 1, 0}};
  for (int i = 0; i < SHAPES; i++) {
    shapes[i] = all[i];
    if (i != PLAIN && i != BYTES) MPI_Type_commit(&shapes[i].type);
  }
}

// A buffer has some blocks, and knows what it should hold.
typedef struct {
  int *data, *want, length;
  int ints[MOST], at[MOST], counts[MOST], displacements[MOST], offsets[MOST];
  MPI_Aint wide_offsets[MOST];
  MPI_Datatype type, types[MOST];
  shape shapes[MOST];
} buffer;

enum { EVEN, DISPLACED, TYPED };

static inline buffer lay_out_as(shape s, int arrangement, int blocks, const int *ints) {
  buffer b = {.type = s.type};
  int scattered = arrangement != EVEN && draw(&own, 2), first = scattered ? draw(&own, MOST) : 0;
  for (int n = 0; n < blocks; n++) {
    int i = (first + n) % blocks;
    if (arrangement == TYPED) s = shapes[draw(&own, SHAPES)];
    if (scattered) b.length += 4 * draw(&own, 2);
    b.shapes[i] = s, b.types[i] = s.type, b.ints[i] = ints[i], b.at[i] = b.length;
    b.counts[i] = 4 * ints[i] / s.bytes;
    b.wide_offsets[i] = b.offsets[i] = 4 * b.length;
    b.displacements[i] = 4 * b.length / (s.bytes * s.step);
    b.length += ints[i] * s.step;
  }
  b.data = malloc(4 * b.length + 1), b.want = malloc(4 * b.length + 1);
  for (int i = 0; i < b.length; i++) b.data[i] = b.want[i] = GAP;
  return b;
}

static inline buffer lay_out(int arrangement, int blocks, const int *ints) {
  return lay_out_as(shapes[draw(&own, 2) ? PLAIN : draw(&own, SHAPES)], arrangement, blocks, ints);
}

static inline int place(const buffer *b, int block, int k) {
  return b->at[block] + (k ^ b->shapes[block].swap) * b->shapes[block].step;
}

// A letter is the integers that a number stands for.
static inline void expect(buffer *b, int block, int letter) {
  for (int k = 0; k < b->ints[block]; k++) b->want[place(b, block, k)] = letter * 1000003 + k;
}

static inline void put(buffer *b, int block, int letter) {
  expect(b, block, letter);
  for (int k = 0; k < b->ints[block]; k++) b->data[place(b, block, k)] = b->want[place(b, block, k)];
}

// holds frees a buffer, and reports whether it was as it should be, gaps too.
static inline int holds(buffer *b) {
  int same = memcmp(b->data, b->want, 4 * b->length) == 0;
  free(b->data), free(b->want);
  return same;
}

static inline int random_length(void) { return 2 * (draw(&common, 12) ? draw(&common, 4) : 3000 + draw(&common, 9000)); }

// A group is a communicator as the tests see it. Ranks have numbers that are unique in both groups.
typedef struct {
  MPI_Comm comm;
  int inter, rank, size, peers, first, first_peer;
} group;

static inline group whole_world(void) { return (group){MPI_COMM_WORLD, 0, rank, size, size, 0, 0}; }

// two_groups needs at least two ranks.
static inline group two_groups(void) {
  int split = (size + 2) / 3, second = rank >= split;
  group g = {.inter = 1, .first = second ? split : 0, .first_peer = second ? 0 : split};
  MPI_Comm local;
  MPI_Comm_split(MPI_COMM_WORLD, second, rank, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, g.first_peer, 0, &g.comm);
  MPI_Comm_free(&local);
  MPI_Comm_rank(g.comm, &g.rank);
  MPI_Comm_size(g.comm, &g.size);
  MPI_Comm_remote_size(g.comm, &g.peers);
  return g;
}

// root_argument names a rank of the world as a group's root.
static inline int root_argument(group g, int root) {
  if (root >= g.first_peer && root < g.first_peer + g.peers) return root - g.first_peer;
  return root == rank ? MPI_ROOT : MPI_PROC_NULL;
}

// What a call must not look at.
#define JUNK ((void *)8)
#define JUNK_TYPE ((MPI_Datatype)12345)
