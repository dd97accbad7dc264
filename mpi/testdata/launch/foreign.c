// Stands in for the library of an Open MPI that is too old.
#include <stdio.h>

int PMPI_Init(void) { return puts("ompi_mpi_init: alone") < 0; }
int MPI_Init(void) { return PMPI_Init(); }
int MPI_Comm_size(void *comm, int *size) { return !(*size = 1); }
int MPI_Finalize(void) { return 0; }
