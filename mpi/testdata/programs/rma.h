// What the programs about windows share: a window of each kind of memory.
#pragma once
#include "check.h"

enum flavor { OVER_MALLOC, OVER_ALLOC_MEM, ALLOCATED, SHARED, DYNAMIC, FLAVORS };

typedef struct {
  MPI_Win win;
  enum flavor flavor;
  void *base;
  MPI_Aint origins[16]; // each rank's displacement of its first byte
  int units[16];
} window;

// The odd ranks count their displacements in ints, and the others in bytes.
static inline window open_window(enum flavor flavor, MPI_Aint bytes) {
  window w = {.flavor = flavor};
  int unit = rank % 2 && flavor != DYNAMIC ? sizeof(int) : 1;
  MPI_Aint origin = 0;
  if (flavor == OVER_MALLOC || flavor == DYNAMIC) w.base = malloc(bytes);
  if (flavor == OVER_ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &w.base);
  if (flavor == ALLOCATED) {
    MPI_Win_allocate(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &w.base, &w.win);
  } else if (flavor == SHARED) {
    MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &w.base, &w.win);
  } else if (flavor == DYNAMIC) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    MPI_Win_attach(w.win, w.base, bytes);
    MPI_Get_address(w.base, &origin);
  } else {
    MPI_Win_create(w.base, bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
  }
  memset(w.base, 0, bytes);
  MPI_Allgather(&origin, 1, MPI_AINT, w.origins, 1, MPI_AINT, MPI_COMM_WORLD);
  MPI_Allgather(&unit, 1, MPI_INT, w.units, 1, MPI_INT, MPI_COMM_WORLD);
  return w;
}

// at is the displacement of a rank's int with an index.
static inline MPI_Aint at(window *w, int target, int index) { return w->origins[target] + index * sizeof(int) / w->units[target]; }

static inline void close_window(window *w) {
  MPI_Win_free(&w->win);
  CHECK(w->win == MPI_WIN_NULL);
  if (w->flavor == OVER_MALLOC || w->flavor == DYNAMIC) free(w->base);
  if (w->flavor == OVER_ALLOC_MEM) MPI_Free_mem(w->base);
}

static inline MPI_Group group_of(int member) {
  MPI_Group world, one;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &one);
  MPI_Group_free(&world);
  return one;
}
