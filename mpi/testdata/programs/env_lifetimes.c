// Keys and communicators go when their last user does, which shows in the reuse of their numbers.
// ranks: 1
#include "check.h"

enum { KEYS = 2000 };
static int keys[KEYS], copied, undeleted;

static int copy(MPI_Comm comm, int key, void *state, void *value, void *result, int *keep) {
  CHECK((long)value == copied++);
  *(void **)result = value, *keep = 1;
  return MPI_SUCCESS;
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
  CHECK((long)value == --undeleted && key == keys[undeleted]);
  return MPI_SUCCESS;
}

static void freed_keys(void) {
  MPI_Comm first, second;
  int key, found;
  void *value;
  MPI_Comm_dup(MPI_COMM_WORLD, &first);
  for (long i = 0; i < KEYS; i++) {
    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_set_attr(first, keys[i] = key, (void *)i);
    MPI_Comm_free_keyval(&key);
  }
  MPI_Comm_dup(first, &second);
  undeleted = KEYS;
  MPI_Comm_free(&first);
  MPI_Comm_get_attr(second, keys[7], &value, &found);
  CHECK(copied == KEYS && undeleted == 0 && found && (long)value == 7);
  undeleted = KEYS;
  MPI_Comm_free(&second);
  REFUSED(MPI_Comm_get_attr(MPI_COMM_WORLD, keys[7], &value, &found), MPI_ERR_KEYVAL);
  MPI_Comm_create_keyval(copy, delete, &key, NULL);
  CHECK(undeleted == 0 && key <= keys[KEYS - 1]);
}

static void attached_buffer(void) {
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  static char buffer[1000];
  MPI_Comm comm, freed;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_attach_buffer(comm, buffer, sizeof buffer);
  MPI_Bsend(&rank, 1, MPI_INT, 0, 0, comm);
  MPI_Recv(&rank, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  freed = comm;
  MPI_Comm_free(&comm);
  REFUSED(MPI_Comm_size(freed, &size), MPI_ERR_COMM);
#endif
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  freed_keys();
  attached_buffer();
  MPI_Finalize();
}
