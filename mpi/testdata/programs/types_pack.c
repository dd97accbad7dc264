// ranks: 2
// Packed and derived data match each other in messages, and a status counts what arrived.
#include "check.h"
#include <stddef.h>

struct particle {
  char kind;
  double x[3];
  long id;
};
enum { N = 5000, PACKED = 33 };
static struct particle particles[N];
static char packed[N * PACKED];
static MPI_Datatype particle;

static void fill(void) {
  for (int i = 0; i < N; i++) particles[i] = (struct particle){i % 100, {i, i + .25, i + .5}, -i};
}

static void verify(void) {
  for (int i = 0; i < N; i++) CHECK(particles[i].kind == i % 100 && particles[i].x[2] == i + .5 && particles[i].id == -i);
  memset(particles, 0, sizeof particles);
}

static void messages(void) {
  int position = 0, count, elements;
  MPI_Status status;
  if (rank == 0) {
    fill();
    MPI_Pack(particles, 1, particle, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack(particles + 1, N - 1, particle, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Send(packed, position, MPI_PACKED, 1, 0, MPI_COMM_WORLD);
    MPI_Send(particles, N, particle, 1, 0, MPI_COMM_WORLD);
    MPI_Send(packed, PACKED + 9, MPI_PACKED, 1, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Recv(particles, N, particle, 0, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, particle, &count);
  CHECK(count == N);
  verify();
  MPI_Recv(packed, sizeof packed, MPI_PACKED, 0, 0, MPI_COMM_WORLD, &status);
  MPI_Unpack(packed, sizeof packed, &position, particles, N, particle, MPI_COMM_WORLD);
  CHECK(position == sizeof packed);
  verify();
  MPI_Recv(particles, 2, particle, 0, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, particle, &count);
  MPI_Get_elements(&status, particle, &elements);
  CHECK(count == MPI_UNDEFINED && elements == 7 && particles[1].x[0] == 1 && particles[1].x[1] == 0);
  MPI_Get_elements(&status, MPI_INT, &elements);
  CHECK(elements == MPI_UNDEFINED);
}

static void absolute_addresses(void) {
  int on_stack = rank + 1, *on_heap = malloc(sizeof(int));
  *on_heap = 10 * on_stack;
  MPI_Aint addresses[2];
  MPI_Datatype both;
  MPI_Get_address(&on_stack, &addresses[0]);
  MPI_Get_address(on_heap, &addresses[1]);
  CHECK(MPI_Aint_add(addresses[0], MPI_Aint_diff(addresses[1], addresses[0])) == addresses[1]);
  MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &both);
  MPI_Type_commit(&both);
  if (rank == 0) {
    MPI_Send(MPI_BOTTOM, 1, both, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Request request;
    MPI_Irecv(MPI_BOTTOM, 1, both, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Type_free(&both);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  CHECK(on_stack == 1 && *on_heap == 10);
}

static void external(void) {
  MPI_Aint bytes, position = 0;
  fill();
  MPI_Pack_external_size("external32", N, particle, &bytes);
  MPI_Pack_external("external32", particles, N, particle, packed, bytes, &position);
  CHECK(bytes == 29 * N && position == bytes);
  CHECK(!memcmp(packed + 29, "\x01\x3f\xf0\0\0\0\0\0\0", 9) && !memcmp(packed + 54, "\xff\xff\xff\xff", 4));
  memset(particles, 0, sizeof particles);
  position = 0;
  MPI_Unpack_external("external32", packed, bytes, &position, particles, N, particle);
  verify();
  long double third = 1.0L / 3, back = 0;
  position = 0;
  MPI_Pack_external("external32", &third, 1, MPI_LONG_DOUBLE, packed, 16, &position);
  position = 0;
  MPI_Unpack_external("external32", packed, 16, &position, &back, 1, MPI_LONG_DOUBLE);
  CHECK(!memcmp(packed, "\x3f\xfd\x55\x55\x55\x55\x55\x55\x55", 9) && back == third);
}

static void refusals(void) {
  int position = 1;
  MPI_Aint bytes;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  REFUSED(MPI_Pack(particles, 1, particle, packed, PACKED, &position, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
  REFUSED(MPI_Unpack(packed, PACKED, &position, particles, 1, particle, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
  REFUSED(MPI_Pack(particles, 1, particle, NULL, 99, &position, MPI_COMM_WORLD), MPI_ERR_BUFFER);
  MPI_Datatype vast;
  MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)1 << 62, &vast);
  MPI_Type_commit(&vast);
  REFUSED(MPI_Pack(particles, 5, vast, packed, 99, &position, MPI_COMM_WORLD), MPI_ERR_COUNT);
  REFUSED(MPI_Pack_size(-1, particle, MPI_COMM_WORLD, &position), MPI_ERR_COUNT);
  REFUSED(MPI_Pack_external_size("ebcdic", 1, particle, &bytes), MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK(MPI_Pack(NULL, 0, particle, NULL, 0, &position, MPI_COMM_WORLD) == MPI_SUCCESS && position == 1);
}

int main(void) {
  start();
  MPI_Aint offsets[] = {offsetof(struct particle, kind), offsetof(struct particle, x), offsetof(struct particle, id)};
  MPI_Type_create_struct(3, (int[]){1, 3, 1}, offsets, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_LONG}, &particle);
  MPI_Type_commit(&particle);
  messages();
  absolute_addresses();
  external();
  refusals();
  MPI_Finalize();
}
