// ranks: 5
#include "check.h"

static MPI_Group world;

// holds checks a group's members, as ranks of the world, and frees it.
static void holds(MPI_Group group, int n, const int *members) {
  int got, own, expected = MPI_UNDEFINED;
  MPI_Group_size(group, &got);
  CHECK(got == n && (n > 0 || group == MPI_GROUP_EMPTY));
  for (int i = 0; i < n; i++) {
    MPI_Group_translate_ranks(group, 1, &i, world, &got);
    CHECK(got == members[i]);
    if (got == rank) expected = i;
  }
  MPI_Group_rank(group, &own);
  CHECK(own == expected);
  CHECK(MPI_Group_free(&group) == MPI_SUCCESS && group == MPI_GROUP_NULL);
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group a, b, g;
  MPI_Group_incl(world, 3, (int[]){4, 0, 2}, &a);
  MPI_Group_excl(world, 2, (int[]){3, 0}, &b);
  MPI_Group_union(a, b, &g), holds(g, 4, (int[]){4, 0, 2, 1});
  MPI_Group_intersection(a, b, &g), holds(g, 2, (int[]){4, 2});
  MPI_Group_difference(b, a, &g), holds(g, 1, (int[]){1});
  MPI_Group_difference(a, world, &g), holds(g, 0, NULL);
  MPI_Group_incl(world, 0, NULL, &g), holds(g, 0, NULL);
  MPI_Group_range_incl(world, 2, (int[][3]){{4, 1, -2}, {1, 1, 7}}, &g), holds(g, 3, (int[]){4, 2, 1});
  MPI_Group_range_excl(world, 1, (int[][3]){{0, 4, 3}}, &g), holds(g, 3, (int[]){1, 2, 4});

  int result, out[3];
  MPI_Group_translate_ranks(world, 3, (int[]){1, MPI_PROC_NULL, 2}, a, out);
  CHECK(out[0] == MPI_UNDEFINED && out[1] == MPI_PROC_NULL && out[2] == 2);
  MPI_Group_compare(a, b, &result);
  CHECK(result == MPI_UNEQUAL);
  MPI_Group_incl(world, 3, (int[]){0, 2, 4}, &g);
  MPI_Group_compare(a, g, &result);
  CHECK(result == MPI_SIMILAR);
  MPI_Group_excl(a, 0, NULL, &g);
  MPI_Group_compare(a, g, &result);
  CHECK(result == MPI_IDENT);

  REFUSED(MPI_Group_incl(world, 2, (int[]){1, 1}, &g), MPI_ERR_RANK);
  REFUSED(MPI_Group_excl(world, 1, (int[]){5}, &g), MPI_ERR_RANK);
  REFUSED(MPI_Group_incl(world, -1, out, &g), MPI_ERR_ARG);
  REFUSED(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &g), MPI_ERR_ARG);
  REFUSED(MPI_Group_range_incl(world, 1, (int[][3]){{3, 1, 1}}, &g), MPI_ERR_ARG);
  REFUSED(MPI_Group_range_excl(world, 1, (int[][3]){{0, 2000000000, 1}}, &g), MPI_ERR_RANK);
  REFUSED(MPI_Group_size(MPI_GROUP_NULL, &result), MPI_ERR_GROUP);
  MPI_Finalize();
}
