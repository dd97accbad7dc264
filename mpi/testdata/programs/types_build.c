// ranks: 1
// Each constructor selects the right elements, has the right bounds, and gives its arguments back.
#include "check.h"
#include <limits.h>
#include <stddef.h>

#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define LIST(...) INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)

static int numbers[200];

static void bounds(MPI_Datatype type, MPI_Aint want_lb, MPI_Aint want_extent) {
  MPI_Aint lb, extent;
  MPI_Type_get_extent(type, &lb, &extent);
  CHECK(lb == want_lb && extent == want_extent);
}

// selects checks which ints one item has, by their distance from its base, and frees the type.
static void selects(MPI_Datatype *type, const int *want, size_t bytes) {
  int got[100], position = 0, size;
  MPI_Type_commit(type);
  MPI_Type_size(*type, &size);
  MPI_Pack(numbers + 100, 1, *type, got, sizeof got, &position, MPI_COMM_SELF);
  CHECK(size == (int)bytes && position == size && !memcmp(got, want, bytes));
  MPI_Type_free(type);
  CHECK(*type == MPI_DATATYPE_NULL);
}

static void made_by(MPI_Datatype type, int want_combiner, const int *want, size_t bytes, int address_count, MPI_Aint last_address) {
  int ni, na, nd, combiner, integers[20];
  MPI_Aint addresses[4];
  MPI_Datatype types[4];
  MPI_Type_get_envelope(type, &ni, &na, &nd, &combiner);
  CHECK(combiner == want_combiner && ni * sizeof(int) == bytes && na == address_count && nd > 0);
  MPI_Type_get_contents(type, 20, 4, 4, integers, addresses, types);
  CHECK(!memcmp(integers, want, bytes) && (na == 0 || addresses[na - 1] == last_address) && types[0] == MPI_INT);
}

static void constructors(void) {
  MPI_Datatype t;
  MPI_Type_contiguous(3, MPI_INT, &t);
  made_by(t, MPI_COMBINER_CONTIGUOUS, LIST(3), 0, 0);
  selects(&t, LIST(0, 1, 2));
  MPI_Type_vector(2, 2, -5, MPI_INT, &t);
  made_by(t, MPI_COMBINER_VECTOR, LIST(2, 2, -5), 0, 0);
  bounds(t, -20, 28);
  selects(&t, LIST(0, 1, -5, -4));
  MPI_Type_create_hvector(2, 1, 12, MPI_INT, &t);
  made_by(t, MPI_COMBINER_HVECTOR, LIST(2, 1), 1, 12);
  selects(&t, LIST(0, 3));
  MPI_Type_indexed(3, INTS(2, 0, 1), INTS(4, 50, 1), MPI_INT, &t);
  made_by(t, MPI_COMBINER_INDEXED, LIST(3, 2, 0, 1, 4, 50, 1), 0, 0);
  bounds(t, 4, 20);
  selects(&t, LIST(4, 5, 1));
  MPI_Type_create_hindexed(2, INTS(1, 2), AINTS(8, -8), MPI_INT, &t);
  made_by(t, MPI_COMBINER_HINDEXED, LIST(2, 1, 2), 2, -8);
  selects(&t, LIST(2, -2, -1));
  MPI_Type_create_indexed_block(2, 2, INTS(7, 1), MPI_INT, &t);
  made_by(t, MPI_COMBINER_INDEXED_BLOCK, LIST(2, 2, 7, 1), 0, 0);
  selects(&t, LIST(7, 8, 1, 2));
  MPI_Type_create_hindexed_block(2, 1, AINTS(16, 4), MPI_INT, &t);
  made_by(t, MPI_COMBINER_HINDEXED_BLOCK, LIST(2, 1), 2, 4);
  selects(&t, LIST(4, 1));
  MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 12), (MPI_Datatype[]){MPI_INT, MPI_2INT}, &t);
  made_by(t, MPI_COMBINER_STRUCT, LIST(2, 1, 1), 2, 12);
  selects(&t, LIST(0, 3, 4));
  MPI_Type_create_resized(MPI_INT, -4, 24, &t);
  made_by(t, MPI_COMBINER_RESIZED, numbers, 0, 2, 24);
  bounds(t, -4, 24);
  selects(&t, LIST(0));
  MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_FORTRAN, MPI_INT, &t);
  made_by(t, MPI_COMBINER_SUBARRAY, LIST(2, 4, 5, 2, 2, 1, 3, MPI_ORDER_FORTRAN), 0, 0);
  bounds(t, 0, 80);
  selects(&t, LIST(13, 14, 17, 18));
  int block = MPI_DISTRIBUTE_BLOCK, cyclic = MPI_DISTRIBUTE_CYCLIC, usual = MPI_DISTRIBUTE_DFLT_DARG;
  MPI_Type_create_darray(4, 3, 2, INTS(3, 7), INTS(block, cyclic), INTS(usual, 2), INTS(2, 2), MPI_ORDER_C, MPI_INT, &t);
  made_by(t, MPI_COMBINER_DARRAY, LIST(4, 3, 2, 3, 7, block, cyclic, usual, 2, 2, 2, MPI_ORDER_C), 0, 0);
  bounds(t, 0, 84);
  selects(&t, LIST(16, 17, 20));
}

static void members_outlive_their_handles(void) {
  MPI_Datatype inner, outer, other, member;
  MPI_Type_vector(2, 1, 3, MPI_INT, &inner);
  MPI_Type_dup(inner, &outer);
  MPI_Type_free(&inner);
  MPI_Type_contiguous(9, MPI_CHAR, &other);
  for (int i = 0; i < 2; i++) {
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &member);
    made_by(member, MPI_COMBINER_VECTOR, LIST(2, 1, 3), 0, 0);
    selects(&member, LIST(0, 3));
  }
  selects(&outer, LIST(0, 3));
  MPI_Type_free(&other);
}

// Where MPICH departs from the standard, a program that was built for it gets what it was tested with.
static void dialects(void) {
  struct padded { double x; char c; };
  MPI_Datatype padded, odd, narrow, beside;
  MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, offsetof(struct padded, c)), (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &padded);
  bounds(padded, 0, sizeof(struct padded));
  MPI_Type_create_hvector(2, 1, 13, MPI_DOUBLE, &odd);
  MPI_Type_create_resized(MPI_DOUBLE, 0, 9, &narrow);
  MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 32), (MPI_Datatype[]){narrow, MPI_INT}, &beside);
  MPI_Status status = {0};
  int elements;
  MPI_Status_set_elements(&status, padded, 3);
  MPI_Get_elements(&status, padded, &elements);
#ifdef MPICH
  bounds(odd, 0, 21);
  bounds(beside, 0, 40);
  CHECK(elements == 6);
  MPI_Datatype marked;
  MPI_Aint lb, ub, extent;
  MPI_Type_struct(3, INTS(1, 1, 1), AINTS(-3, 0, 6), (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
  MPI_Type_lb(marked, &lb);
  MPI_Type_ub(marked, &ub);
  MPI_Type_extent(marked, &extent);
  CHECK(lb == -3 && ub == 6 && extent == 9);
#else
  bounds(odd, 0, 24);
  bounds(beside, 0, 9);
  CHECK(elements == 3);
#endif
}

static void predefined(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int length, integers[2];
  MPI_Datatype t, again;
  MPI_Type_get_name(MPI_LONG_LONG, name, &length);
  CHECK(!strcmp(name, "MPI_LONG_LONG_INT") && length == 17);
  MPI_Type_dup(MPI_INT, &t);
  MPI_Type_get_name(t, name, &length);
  CHECK(length == 0);
  MPI_Type_set_name(t, "cell");
  MPI_Type_get_name(t, name, &length);
  CHECK(!strcmp(name, "cell"));
  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &t);
  CHECK(t == MPI_COMPLEX16);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &t);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
  MPI_Type_get_contents(t, 2, 0, 0, integers, NULL, NULL);
  CHECK(t == again && integers[0] == 10 && integers[1] == MPI_UNDEFINED);
  bounds(t, 0, 8);
  REFUSED(MPI_Type_free(&t), MPI_ERR_TYPE);
}

static void large(void) {
  MPI_Datatype t;
  MPI_Count bytes;
  int size;
  MPI_Type_vector(INT_MAX, 2, 3, MPI_INT, &t);
  MPI_Type_size(t, &size);
  MPI_Type_size_x(t, &bytes);
  CHECK(size == MPI_UNDEFINED && bytes == 8LL * INT_MAX);
#if MPI_VERSION >= 4
  MPI_Count ni, na, nc, nd, counts[3];
  int integers[2], combiner;
  MPI_Type_create_subarray_c(1, (MPI_Count[]){1LL << 40}, (MPI_Count[]){1LL << 33}, (MPI_Count[]){5}, MPI_ORDER_C, MPI_INT, &t);
  bounds(t, 0, 1LL << 42);
  MPI_Type_get_envelope_c(t, &ni, &na, &nc, &nd, &combiner);
  CHECK(ni == 2 && na == 0 && nc == 3 && nd == 1);
  REFUSED(MPI_Type_get_envelope(t, &size, &size, &size, &combiner), MPI_ERR_TYPE);
  MPI_Type_get_contents_c(t, ni, na, nc, nd, integers, NULL, counts, &t);
  CHECK(integers[1] == MPI_ORDER_C && counts[1] == 1LL << 33 && t == MPI_INT);
  REFUSED(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &t), MPI_ERR_ARG);
#endif
#if MPI_VERSION >= 5
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &t);
  CHECK(t == MPI_DOUBLE_INT);
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &t);
  CHECK(t == MPI_DATATYPE_NULL);
#endif
}

static void refusals(void) {
  MPI_Datatype t = MPI_INT;
  int position = 0;
  REFUSED(MPI_Type_free(&t), MPI_ERR_TYPE);
  REFUSED(MPI_Type_contiguous(-1, MPI_INT, &t), MPI_ERR_COUNT);
  REFUSED(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &t), MPI_ERR_TYPE);
  REFUSED(MPI_Type_indexed(1, NULL, NULL, MPI_INT, &t), MPI_ERR_ARG);
  REFUSED(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
  REFUSED(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(0), 999, MPI_INT, &t), MPI_ERR_ARG);
  REFUSED(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &t), MPI_ERR_ARG);
  REFUSED(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
  MPI_Type_contiguous(1, MPI_INT, &t);
  REFUSED(MPI_Type_get_contents(t, 0, 0, 1, numbers, NULL, &t), MPI_ERR_ARG);
  REFUSED(MPI_Pack(numbers, 1, t, numbers + 1, 4, &position, MPI_COMM_WORLD), MPI_ERR_TYPE);
}

int main(void) {
  start();
  for (int i = 0; i < 200; i++) numbers[i] = i - 100;
  constructors();
  members_outlive_their_handles();
  dialects();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  predefined();
  large();
  refusals();
  MPI_Finalize();
}
