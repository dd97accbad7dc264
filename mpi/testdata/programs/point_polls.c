// The C layer repeats the answer of a poll that found nothing. It must not outlast any change.
// ranks: 2
#include "check.h"

enum { STREAK = 1000, KINDS = 6 };

// poll starts from rubbish in every result, and reports whether it found something.
static int poll(int kind, MPI_Request *request, int tag) {
  int flag = 77, index = 77, count = 77;
  switch (kind) {
  case 0: MPI_Test(request, &flag, MPI_STATUS_IGNORE); break;
  case 1: MPI_Testall(1, request, &flag, MPI_STATUSES_IGNORE); break;
  case 2: MPI_Request_get_status(*request, &flag, MPI_STATUS_IGNORE); break;
  case 3: MPI_Testsome(1, request, &count, &index, MPI_STATUSES_IGNORE), flag = count; break;
  case 4: MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE); break;
  case 5:
    MPI_Testany(1, request, &index, &flag, MPI_STATUS_IGNORE);
    CHECK(index == (flag ? 0 : MPI_UNDEFINED));
  }
  CHECK(flag == 0 || flag == 1);
  return flag;
}

static void poll_in_vain(int kind, MPI_Request *request, int tag) {
  for (int i = 0; i < STREAK; i++) CHECK(!poll(kind, request, tag));
}

static MPI_Request expect(int kind, int source, int tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (kind != 4) MPI_Irecv(NULL, 0, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
  return request;
}

static void finish(int kind, MPI_Request *request, int tag) {
  if (kind == 4) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void await(int *step, int value) {
  while (__atomic_load_n(step, __ATOMIC_ACQUIRE) != value) continue;
}

// The ranks take turns through shared memory, so that no call of MPI comes between two polls.
static void arrival(int kind, int *step) {
  if (rank == 1) {
    await(step, 2 * kind + 1);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    __atomic_store_n(step, 2 * kind + 2, __ATOMIC_RELEASE);
    return;
  }
  MPI_Request request = expect(kind, 1, 1);
  for (int i = 0; i <= STREAK; i++) {
    if (i == STREAK) __atomic_store_n(step, 2 * kind + 1, __ATOMIC_RELEASE), await(step, 2 * kind + 2);
    CHECK(poll(kind, &request, 1) == (i == STREAK));
  }
  finish(kind, &request, 1);
}

static void other_arguments(int kind) {
  MPI_Request waiting = expect(kind, rank, 2), ended = expect(kind, rank, 3), request;
  MPI_Send(NULL, 0, MPI_INT, rank, 3, MPI_COMM_WORLD);
  for (int i = 0; i <= STREAK; i++) {
    request = i < STREAK ? waiting : ended;
    CHECK(poll(kind, &request, i < STREAK ? 2 : 3) == (i == STREAK));
  }
  finish(kind, &request, 3);
  poll_in_vain(kind, &waiting, 2);
  MPI_Send(NULL, 0, MPI_INT, rank, 2, MPI_COMM_WORLD);
  CHECK(poll(kind, &waiting, 2));
  finish(kind, &waiting, 2);
}

int main(void) {
  int *step, unit;
  MPI_Aint bytes;
  MPI_Win window;
  start();
  MPI_Win_allocate_shared(sizeof *step, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &step, &window);
  *step = 0;
  MPI_Win_shared_query(window, 0, &bytes, &unit, &step);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int kind = 0; kind < KINDS; kind++) arrival(kind, step);
  for (int kind = 0; kind < KINDS; kind++) other_arguments(kind);
  MPI_Win_free(&window);
  MPI_Finalize();
}
