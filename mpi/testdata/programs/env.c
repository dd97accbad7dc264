// Info objects, attributes, error handlers and the integer forms of handles.
// ranks: 1
#include "check.h"

static char deleted[8];
static int handled;

static int note_deletion(MPI_Comm comm, int key, void *value, void *state) {
  int finalized;
  MPI_Finalized(&finalized);
  CHECK(!finalized);
  strcat(deleted, value);
  return state ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void handler(MPI_Comm *comm, int *code, ...) { handled = *comm == MPI_COMM_WORLD ? *code : -1; }

static void info(void) {
  MPI_Info info, copy;
  char text[MPI_MAX_INFO_KEY + 1];
  int flag, count;
  MPI_Info_create(&info);
  MPI_Info_set(info, "a", "one");
  MPI_Info_set(info, "b", "two");
  MPI_Info_dup(info, &copy);
  MPI_Info_set(info, "a", "three");
  MPI_Info_delete(copy, "a");
  MPI_Info_get(info, "a", 4, text, &flag);
  CHECK(flag && !strcmp(text, "thre"));
  MPI_Info_get_nkeys(copy, &count);
  MPI_Info_get_nthkey(copy, 0, text);
  CHECK(count == 1 && !strcmp(text, "b"));
  REFUSED(MPI_Info_delete(copy, "a"), MPI_ERR_INFO_NOKEY);
  MPI_Info stale = copy;
  MPI_Info_free(&copy);
  REFUSED(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);
}

static void attributes(void) {
  int keys[3], flag, *bound;
  char *value;
  MPI_Comm copy;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &flag);
  CHECK(flag && *bound >= 32767);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &keys[0], NULL);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &keys[1], NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "a");
  MPI_Comm_set_attr(MPI_COMM_SELF, keys[1], "b");
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  MPI_Comm_get_attr(copy, keys[1], &value, &flag);
  CHECK(!flag);
  MPI_Comm_free_keyval(&keys[0]);
  MPI_Comm_free(&copy);
  CHECK(keys[0] == MPI_KEYVAL_INVALID && !strcmp(deleted, "a"));
  REFUSED(MPI_Type_set_attr(MPI_INT, keys[1], NULL), MPI_ERR_KEYVAL);

  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &keys[2], "refuse");
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_set_attr(copy, keys[2], "");
  CHECK(MPI_Comm_free(&copy) != MPI_SUCCESS && copy != MPI_COMM_NULL);
}

static void errors(void) {
  MPI_Errhandler own;
  char text[MPI_MAX_ERROR_STRING];
  int class, code, length;
  MPI_Comm_create_errhandler(handler, &own);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, own);
  MPI_Errhandler_free(&own);
  code = MPI_Comm_rank(MPI_COMM_NULL, &length);
  MPI_Error_string(code, text, &length);
  CHECK(handled == code && class_of(code) == MPI_ERR_COMM && strstr(text, "MPI_COMM_NULL") && length == strlen(text));
  MPI_Add_error_class(&class);
  MPI_Add_error_code(class, &code);
  MPI_Add_error_string(code, "mine");
  MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
  MPI_Error_string(code, text, &length);
  CHECK(handled == code && class_of(code) == class && !strcmp(text, "mine"));
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  info();
  attributes();
  errors();
#ifdef MPI_ABI_VERSION
  int truth = -1, falsehood = -1, known;
  MPI_Abi_get_fortran_booleans(sizeof truth, &truth, &falsehood, &known);
  CHECK(known && truth == 1 && falsehood == 0);
  REFUSED(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_ERR_ABI);
  CHECK(MPI_Type_fromint(MPI_Type_toint(MPI_DOUBLE)) == MPI_DOUBLE);
#else
  CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE)) == MPI_DOUBLE && MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_NULL)) == MPI_COMM_NULL);
#endif
  MPI_Finalize();
  return strcmp(deleted, "aba");
}
