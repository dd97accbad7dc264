// ranks: 1 3
// flags: --transport shm
// flags: --transport tcp
#include <stdint.h>

#include "rma.h"

static void attributes(void) {
  int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
  for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
    window w = open_window(flavor, 40);
    int found, *number;
    void *base;
    MPI_Aint *bytes;
    MPI_Win_get_attr(w.win, MPI_WIN_BASE, &base, &found);
    CHECK(found && base == (flavor == DYNAMIC ? MPI_BOTTOM : w.base));
    MPI_Win_get_attr(w.win, MPI_WIN_SIZE, &bytes, &found);
    CHECK(found && *bytes == (flavor == DYNAMIC ? 0 : 40));
    MPI_Win_get_attr(w.win, MPI_WIN_DISP_UNIT, &number, &found);
    CHECK(found && *number == w.units[rank]);
    MPI_Win_get_attr(w.win, MPI_WIN_CREATE_FLAVOR, &number, &found);
    CHECK(found && *number == flavors[flavor]);
    MPI_Win_get_attr(w.win, MPI_WIN_MODEL, &number, &found);
    CHECK(found && *number == MPI_WIN_UNIFIED);
    close_window(&w);
  }
}

static MPI_Info hint(const char *key, const char *value) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  return info;
}

static void descriptions(void) {
  window w = open_window(ALLOCATED, 8);
  char text[MPI_MAX_OBJECT_NAME];
  int n;
  MPI_Win_set_name(w.win, "halo");
  MPI_Win_get_name(w.win, text, &n);
  CHECK(n == 4 && !strcmp(text, "halo"));
  MPI_Info info = hint("accumulate_ordering", "none");
  MPI_Win_set_info(w.win, info);
  MPI_Info_free(&info);
  MPI_Win_get_info(w.win, &info);
  MPI_Info_get(info, "accumulate_ordering", sizeof text - 1, text, &n);
  CHECK(n && !strcmp(text, "none"));
  MPI_Info_free(&info);
  MPI_Group group;
  MPI_Win_get_group(w.win, &group);
  MPI_Group_rank(group, &n);
  CHECK(n == rank);
  MPI_Group_free(&group);
  close_window(&w);
}

// Rank r has r times some ints, so that rank 0 has none.
static void shared_memory(int ints, int contiguous) {
  MPI_Info info = hint("alloc_shared_noncontig", contiguous ? "false" : "true");
  MPI_Win win;
  int *mine, *theirs, *next = NULL, unit;
  MPI_Aint bytes;
  MPI_Win_allocate_shared(rank * ints * sizeof(int), rank + 1, info, MPI_COMM_WORLD, &mine, &win);
  MPI_Info_free(&info);
  for (int i = 0; i < rank * ints; i++) {
    CHECK(mine[i] == 0);
    mine[i] = rank;
  }
  MPI_Win_fence(0, win);
  for (int r = size > 1; r < size; r++) {
    MPI_Win_shared_query(win, r, &bytes, &unit, &theirs);
    CHECK(bytes == (MPI_Aint)(r * ints * sizeof(int)) && unit == r + 1 && (r != rank || theirs == mine));
    CHECK(r == 0 || (theirs[0] == r && theirs[r * ints - 1] == r));
    CHECK(!contiguous || !next || theirs == next);
    next = theirs + r * ints;
  }
  MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &theirs);
  CHECK(size == 1 ? bytes == 0 : unit == 2 && theirs[0] == 1);
  MPI_Win_free(&win);
}

static int mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int lines = 0;
  for (int c; (c = getc(maps)) != EOF;) lines += c == '\n';
  fclose(maps);
  return lines;
}

static void many_windows(void) {
  int before = mappings();
  for (int i = 0; i < 200; i++) {
    window w = open_window(i % 2 ? SHARED : i / 2 % FLAVORS, i % 3 ? 8 : 100000);
    close_window(&w);
  }
  CHECK(mappings() < before + 80);
}

static void allocations(void) {
  MPI_Info info = hint("mpi_minimum_memory_alignment", "65536");
  char *aligned, *early;
  MPI_Alloc_mem(10, info, &aligned);
  CHECK((uintptr_t)aligned % 65536 == 0);
  MPI_Free_mem(aligned);
  MPI_Info_free(&info);

  MPI_Win win;
  MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, &early);
  MPI_Win_create(early, 1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Free_mem(early);
  MPI_Win_free(&win);
}

int main(void) {
  start();
  attributes();
  descriptions();
  for (int i = 0; i < 4; i++) shared_memory(i / 2 ? 3 : 30001, i % 2);
  many_windows();
  allocations();
  // The memory outlasts the job, as that of malloc would.
  window kept = open_window(OVER_ALLOC_MEM, sizeof(int));
  MPI_Finalize();
  return *(int *)kept.base;
}
