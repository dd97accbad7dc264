// What Open MPI's C++ bindings and Fortran programs import beside the functions of the table.

PUBLIC int ompi_errcode_intern_lastused;
PUBLIC word ompi_errcodes_intern[32], ompi_registered_datareps[32];

// Each Fortran function has a name for each habit of compilers, and for profilers.
#define SPELLINGS(name, NAME, of) ALIAS(name, of) ALIAS(name##_, of) ALIAS(name##__, of) ALIAS(NAME, of)
#define FORTRAN(name, NAME, of) SPELLINGS(name, NAME, of) SPELLINGS(p##name, P##NAME, of)

FORTRAN(mpi_wtime, MPI_WTIME, PMPI_Wtime)
FORTRAN(mpi_wtick, MPI_WTICK, PMPI_Wtick)

static void do_nothing(void) {}
FORTRAN(mpi_f_sync_reg, MPI_F_SYNC_REG, do_nothing)
ALIAS(ompi_f_sync_reg_f, do_nothing)
SPELLINGS(mpi_conversion_fn_null, MPI_CONVERSION_FN_NULL, do_nothing)

static void copy_integer(int *object, int *key, void *state, int *in, int *out, int *flag, int *code) {
  *out = *in;
  *flag = 1;
  *code = 0;
}

static void copy_address(int *object, int *key, void *state, word *in, word *out, int *flag, int *code) {
  *out = *in;
  *flag = 1;
  *code = 0;
}

static void copy_nothing(int *object, int *key, void *state, void *in, void *out, int *flag, int *code) { *flag = *code = 0; }
static void delete_nothing(int *object, int *key, void *value, void *state, int *code) { *code = 0; }

#define ATTRIBUTE_FUNCTIONS(prefix, PREFIX, copy)                    \
  SPELLINGS(prefix##dup_fn, PREFIX##DUP_FN, copy)                    \
  SPELLINGS(prefix##null_copy_fn, PREFIX##NULL_COPY_FN, copy_nothing) \
  SPELLINGS(prefix##null_delete_fn, PREFIX##NULL_DELETE_FN, delete_nothing)
ATTRIBUTE_FUNCTIONS(mpi_, MPI_, copy_integer)
ATTRIBUTE_FUNCTIONS(mpi_comm_, MPI_COMM_, copy_address)
ATTRIBUTE_FUNCTIONS(mpi_type_, MPI_TYPE_, copy_address)
ATTRIBUTE_FUNCTIONS(mpi_win_, MPI_WIN_, copy_address)

PUBLIC void *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_, *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
PUBLIC void *MPI_F08_STATUS_IGNORE = mpi_fortran_status_ignore_, *MPI_F08_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
