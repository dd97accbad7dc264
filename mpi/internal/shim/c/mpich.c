// The variables that MPICH's and Intel's Fortran bindings import.

PUBLIC int MPIR_fortran_true = 1, MPIR_fortran_false, MPII_F_TRUE = 1, MPII_F_FALSE;

PUBLIC int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
PUBLIC void *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

// The bindings store the addresses of Fortran's sentinels here as they start.
PUBLIC void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
PUBLIC void *MPIR_F_MPI_BOTTOM, *MPIR_F_MPI_IN_PLACE, *MPIR_F_MPI_UNWEIGHTED, *MPIR_F_MPI_WEIGHTS_EMPTY, *MPIR_F_MPI_BUFFER_AUTOMATIC;

PUBLIC void *impi_malloc(size_t n) { return malloc(n); }
PUBLIC void *impi_realloc(void *p, size_t n) { return realloc(p, n); }
PUBLIC void impi_free(void *p) { free(p); }
