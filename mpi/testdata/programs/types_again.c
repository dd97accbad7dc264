// A datatype or an operator that is made again from the same arguments is as good as new.
// ranks: 1
#include "check.h"

static MPI_Datatype column(void) {
  MPI_Datatype t;
  MPI_Type_vector(2, 1, 3, MPI_INT, &t);
  return t;
}

static int is_called(MPI_Datatype t, const char *wanted) {
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  MPI_Type_get_name(t, name, &length);
  return !strcmp(name, wanted);
}

static void subtract(void *in, void *inout, int *n, MPI_Datatype *t) { *(int *)inout -= *(int *)in; }

int main(void) {
  int data[4] = {0}, packed[2], at = 0, count, commutative;
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Datatype first = column(), second = column(), pair, member;
  CHECK(first != second);
  MPI_Type_commit(&second);
  MPI_Type_free(&first), MPI_Type_free(&second);

  first = column();
  REFUSED(MPI_Pack(data, 1, first, packed, sizeof packed, &at, MPI_COMM_WORLD), MPI_ERR_TYPE);
  MPI_Type_set_name(first, "first");
  MPI_Type_free(&first);
  first = column();
  CHECK(is_called(first, ""));

  MPI_Type_contiguous(2, first, &pair);
  MPI_Type_free(&first);
  second = column();
  MPI_Type_set_name(second, "second");
  MPI_Type_get_contents(pair, 1, 0, 1, &count, NULL, &member);
  CHECK(is_called(member, ""));

  for (int round = 0; round < 4; round++) {
    MPI_Op op;
    int in = 1, inout = 5;
    MPI_Op_create(subtract, round / 2, &op);
    MPI_Op_commutative(op, &commutative);
    MPI_Reduce_local(&in, &inout, 1, MPI_INT, op);
    CHECK(commutative == round / 2 && inout == 4);
    MPI_Op_free(&op);
  }
  MPI_Finalize();
}
