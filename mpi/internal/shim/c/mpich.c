// The variables that MPICH's and Intel's Fortran bindings import.

PUBLIC int MPIR_fortran_true = 1, MPIR_fortran_false, MPII_F_TRUE = 1, MPII_F_FALSE;

PUBLIC int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
PUBLIC void *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

// The bindings store the addresses of Fortran's sentinels here as they start.
PUBLIC void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
PUBLIC void *MPIR_F_MPI_BOTTOM, *MPIR_F_MPI_IN_PLACE, *MPIR_F_MPI_UNWEIGHTED, *MPIR_F_MPI_WEIGHTS_EMPTY, *MPIR_F_MPI_BUFFER_AUTOMATIC;
PUBLIC void *MPI_F_ARGVS_NULL, *MPI_F_ERRCODES_IGNORE;

// common_block finds the program's copy of a common block, or else that of the bindings.
static int *common_block(void *bindings, const char *name) {
  void *block = dlsym(RTLD_DEFAULT, name);
  return block ? block : dlsym(bindings, name);
}

// Intel's bindings leave that to this function. MPICH's have their own, which this one may hide.
PUBLIC void mpirinitf_(void) {
  Dl_info caller, found;
  void *bindings = dladdr((void *)CALLER, &caller) ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void (*own)(void) = dlsym(bindings, "mpirinitf_");
  if (own && dladdr((void *)own, &found) && found.dli_fbase == caller.dli_fbase) return own();
  int *first = common_block(bindings, "mpipriv1_"), *second = common_block(bindings, "mpipriv2_");
  MPIR_F_MPI_BOTTOM = first, MPIR_F_MPI_IN_PLACE = first + 1, MPI_F_STATUS_IGNORE = first + 2;
  MPI_F_STATUSES_IGNORE = second, MPI_F_ERRCODES_IGNORE = second + 5;
  MPIR_F_MPI_UNWEIGHTED = common_block(bindings, "mpifcmb5_");
  MPIR_F_MPI_WEIGHTS_EMPTY = common_block(bindings, "mpifcmb9_");
  MPIR_F_MPI_BUFFER_AUTOMATIC = common_block(bindings, "mpifcmba_");
}

PUBLIC void *impi_malloc(size_t n) { return malloc(n); }
PUBLIC void *impi_realloc(void *p, size_t n) { return realloc(p, n); }
PUBLIC void impi_free(void *p) { free(p); }
