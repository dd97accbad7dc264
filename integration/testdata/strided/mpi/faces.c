// The face exchanges of ../main.go, with MPI's subarray types.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, n = atoi(argv[1]), shape[3] = {n + 2, n + 2, n + 2};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t cells = (size_t)shape[0] * shape[1] * shape[2];
    double *cube = malloc(cells * sizeof *cube), times[21];
    for (size_t i = 0; i < cells; i++) cube[i] = 1;
    for (int d = 0; d < 3; d++) {
        MPI_Datatype layers[2];
        for (int i = 0; i < 2; i++) {
            int start[3] = {1, 1, 1}, count[3] = {n, n, n};
            start[d] = i * n;
            count[d] = 1;
            MPI_Type_create_subarray(3, shape, count, start, MPI_ORDER_C, MPI_DOUBLE, &layers[i]);
            MPI_Type_commit(&layers[i]);
        }
        for (int i = 0; i < 21; i++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double began = MPI_Wtime();
            for (int j = 0; j < 40; j++)
                MPI_Sendrecv(cube, 1, layers[1], 1 - rank, 0, cube, 1, layers[0], 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            times[i] = (MPI_Wtime() - began) / 40;
        }
        qsort(times, 21, sizeof *times, by_value);
        if (rank == 0) printf("face %d\t%.1f us\n", d, times[10] * 1e6);
    }
    return MPI_Finalize();
}
