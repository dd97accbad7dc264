// ranks: 7
#include "comms.h"

#if __GNUC__ >= 11 // it takes a constant such as MPI_UNWEIGHTED for an array that is too short
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

static int same(const int *got, int n, const int *expected) { return memcmp(got, expected, n * sizeof(int)) == 0; }

static int kind_of(MPI_Comm comm) {
  int kind;
  MPI_Topo_test(comm, &kind);
  return kind;
}

// hears checks that a neighbourhood collective brings the ranks of some sources.
static int hears(MPI_Comm comm, int n, const int *sources) {
  int got[8], own;
  for (int i = 0; i < n; i++) got[i] = MPI_PROC_NULL;
  MPI_Comm_rank(comm, &own);
  MPI_Neighbor_allgather(&own, 1, MPI_INT, got, 1, MPI_INT, comm);
  return same(got, n, sources);
}

static void grids(void) {
  int dims[] = {0, 0}, periods[] = {1, 0}, coords[2], got, from, to;
  MPI_Comm made, grid, part;
  MPI_Dims_create(6, 2, dims);
  CHECK(same(dims, LIST(3, 2)));
  REFUSED(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
  REFUSED(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){4, 2}, periods, 0, &made), MPI_ERR_ARG);
  REFUSED(MPI_Cartdim_get(MPI_COMM_WORLD, &got), MPI_ERR_TOPOLOGY);
  MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &got);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &made);
  if (rank == 6) {
    CHECK(made == MPI_COMM_NULL && got == MPI_UNDEFINED);
    return;
  }
  MPI_Comm_dup(made, &grid);
  MPI_Comm_free(&made);
  MPI_Cart_get(grid, 2, dims, periods, coords);
  int row = rank / 2, column = rank % 2;
  CHECK(got == rank && kind_of(grid) == MPI_CART && same(periods, LIST(1, 0)) && same(coords, LIST(row, column)));
  MPI_Cart_rank(grid, (int[]){-4, 1}, &got);
  CHECK(got == 5);
  REFUSED(MPI_Cart_rank(grid, (int[]){0, 2}, &got), MPI_ERR_ARG);
  MPI_Cart_shift(grid, 1, 1, &from, &to);
  CHECK(from == (column ? rank - 1 : MPI_PROC_NULL) && to == (column ? MPI_PROC_NULL : rank + 1));
  CHECK(hears(grid, LIST((rank + 4) % 6, (rank + 2) % 6, from, to)));
  MPI_Cart_sub(grid, (int[]){1, 0}, &part);
  CHECK(reaches(part, LIST(column, column + 2, column + 4)) && hears(part, LIST((row + 2) % 3, (row + 1) % 3)));
  MPI_Cart_sub(grid, (int[]){0, 0}, &part);
#ifdef MPICH
  CHECK((part == MPI_COMM_NULL) == (rank > 0));
#else
  CHECK(part != MPI_COMM_NULL);
#endif
  CHECK(part == MPI_COMM_NULL || (MPI_Cartdim_get(part, &got) == MPI_SUCCESS && got == 0 && reaches(part, LIST(rank))));
  MPI_Comm_split(grid, 0, 0, &part);
  CHECK(kind_of(part) == MPI_UNDEFINED);
}

static void graphs(void) {
  int index[] = {2, 3, 4}, edges[] = {2, 1, 0, 0}, got[4], nodes, count;
  MPI_Comm graph;
  REFUSED(MPI_Graph_create(MPI_COMM_WORLD, 2, index, edges, 0, &graph), MPI_ERR_ARG);
  MPI_Graph_create(MPI_COMM_WORLD, 3, index, edges, 0, &graph);
  CHECK((graph == MPI_COMM_NULL) == (rank >= 3));
  if (rank >= 3) return;
  MPI_Graphdims_get(graph, &nodes, &count);
  MPI_Graph_neighbors(graph, 0, 4, got);
  CHECK(kind_of(graph) == MPI_GRAPH && nodes == 3 && count == 4 && same(got, LIST(2, 1)));
  CHECK(rank == 0 ? hears(graph, LIST(2, 1)) : hears(graph, LIST(0)));
}

static void distributed_graphs(void) {
  int before = (rank + size - 1) % size, after = (rank + 1) % size, in, out, weighted, from[2], to[2], from_weights[2], to_weights[2];
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, LIST(MPI_PROC_NULL, before), MPI_UNWEIGHTED, 1, &after, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  MPI_Dist_graph_neighbors(graph, 2, from, MPI_UNWEIGHTED, 1, to, MPI_UNWEIGHTED);
  CHECK(in == 2 && out == 1 && !weighted && same(from, LIST(MPI_PROC_NULL, before)) && hears(graph, 2, from));

  // Each rank gives two parallel edges that leave the rank after it.
  int next = (rank + 2) % size;
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &after, (int[]){2}, (int[]){next, next}, (int[]){after, 10 + after}, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  MPI_Dist_graph_neighbors(graph, 2, from, from_weights, 2, to, to_weights);
  CHECK(kind_of(graph) == MPI_DIST_GRAPH && in == 2 && out == 2 && weighted);
  CHECK(same(to, LIST(after, after)) && same(to_weights, LIST(rank, 10 + rank)) && same(from_weights, LIST(before, 10 + before)));
  CHECK(hears(graph, LIST(before, before)));

  MPI_Dist_graph_create(MPI_COMM_WORLD, 0, NULL, NULL, NULL, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  CHECK(in == 0 && out == 0 && weighted);
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  grids();
  graphs();
  distributed_graphs();
  MPI_Finalize();
}
