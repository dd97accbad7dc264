// Every mode of sending meets every way of receiving, with small and large, dense and strided data.
// ranks: 1 2
// flags:
// flags: --transport tcp
#include "check.h"

enum { MOST = 100000 };
static int out[2 * MOST], in[2 * MOST], next, before;
static MPI_Comm world;

typedef int starter(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void receive(int way, int count, MPI_Datatype type, MPI_Status *status) {
  MPI_Request request;
  MPI_Message message;
  int flag = 0;
  switch (way) {
  case 0:
    MPI_Recv(in, count, type, before, 4, world, status);
    break;
  case 1:
    while (!flag) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &flag, status);
    MPI_Irecv(in, count, type, status->MPI_SOURCE, status->MPI_TAG, world, &request);
    for (flag = 0; !flag;) MPI_Request_get_status(request, &flag, status);
    MPI_Wait(&request, status);
    break;
  case 2:
    MPI_Mprobe(before, MPI_ANY_TAG, world, &message, status);
    MPI_Iprobe(before, 4, world, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Mrecv(in, count, type, &message, status);
    CHECK(message == MPI_MESSAGE_NULL);
    break;
  case 3:
    MPI_Recv_init(in, count, type, before, 4, world, &request);
    MPI_Start(&request);
    while (!flag) MPI_Test(&request, &flag, status);
    MPI_Request_free(&request);
  }
}

static void modes(void) {
  starter *starters[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
  for (int mode = 0; mode < 6; mode++)
    for (int way = 0; way < 4; way++)
      for (int n = 1; n <= MOST; n *= MOST)
        for (int stride = 1; stride <= 2; stride++) {
          MPI_Datatype vector;
          MPI_Request request;
          MPI_Status status;
          int count;
          MPI_Type_vector(n, 1, stride, MPI_INT, &vector);
          MPI_Type_commit(&vector);
          for (int i = 0; i < n * stride; i++) out[i] = i + mode + rank, in[i] = -1;
          starters[mode](out, 1, vector, next, 4, world, &request);
          MPI_Type_free(&vector);
          if (mode >= 3) MPI_Startall(1, &request);
          receive(way, n + 1, MPI_INT, &status);
          MPI_Wait(&request, MPI_STATUS_IGNORE);
          CHECK((request == MPI_REQUEST_NULL) == (mode < 3));
          if (mode >= 3) MPI_Request_free(&request);
          MPI_Get_count(&status, MPI_INT, &count);
          CHECK(count == n && status.MPI_SOURCE == before && status.MPI_TAG == 4);
          for (int i = 0; i < n; i++) CHECK(in[i] == i * stride + mode + before);
          MPI_Barrier(world);
        }
}

static void completion(void) {
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  int index, flag, count, indices[3];
  MPI_Irecv(in, 1, MPI_INT, rank, 1, world, &requests[1]);
  MPI_Irecv(in + 1, 1, MPI_INT, rank, 2, world, &requests[2]);
  MPI_Testany(3, requests, &index, &flag, statuses);
  CHECK(!flag && index == MPI_UNDEFINED);
  MPI_Send(&rank, 1, MPI_INT, rank, 2, world);
  MPI_Waitsome(3, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 2);
  MPI_Testall(3, requests, &flag, statuses);
  CHECK(!flag);
  MPI_Cancel(&requests[1]);
  MPI_Waitany(3, requests, &index, statuses);
  MPI_Test_cancelled(statuses, &flag);
  CHECK(index == 1 && flag);
  MPI_Testsome(3, requests, &count, indices, statuses);
  CHECK(count == MPI_UNDEFINED);

  for (int i = 0; i < 3; i++) MPI_Irecv(in + i, 1, MPI_INT, rank, i, world, &requests[i]);
  for (int i = 0; i < 3; i++) MPI_Ssend(&rank, 1, MPI_INT, rank, i, world);
  MPI_Testsome(3, requests, &count, indices, statuses);
  CHECK(count == 3);

  MPI_Sendrecv_replace(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, world, statuses);
  MPI_Get_count(statuses, MPI_INT, &count);
  CHECK(count == 0 && statuses[0].MPI_SOURCE == MPI_PROC_NULL && statuses[0].MPI_TAG == MPI_ANY_TAG);
}

static void errors(void) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  REFUSED(MPI_Send(out, -1, MPI_INT, 0, 0, world), MPI_ERR_COUNT);
  REFUSED(MPI_Send(NULL, 1, MPI_INT, 0, 0, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, world), MPI_ERR_TYPE);
  REFUSED(MPI_Send(out, 1, MPI_INT, MPI_ANY_SOURCE, 0, world), MPI_ERR_RANK);
  REFUSED(MPI_Send(out, 1, MPI_INT, 0, MPI_ANY_TAG, world), MPI_ERR_TAG);
  REFUSED(MPI_Bsend(out, 1, MPI_INT, 0, 0, world), MPI_ERR_BUFFER);
  MPI_Isend(out, 2, MPI_INT, next, 0, world, &requests[0]);
  MPI_Irecv(in, 1, MPI_INT, before, 0, world, &requests[1]);
  REFUSED(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
}

// A freed send arrives, also on a communicator that was freed.
static void orphans(void) {
  MPI_Request request;
  out[MOST - 1] = 77;
  MPI_Isend(out, MOST, MPI_INT, next, 9, world, &request);
  MPI_Request_free(&request);
  MPI_Irecv(in, MOST, MPI_INT, before, 9, world, &request);
  MPI_Comm_free(&world);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && in[MOST - 1] == 77);
}

int main(void) {
  start();
  next = (rank + 1) % size, before = (rank + size - 1) % size;
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  int room = MOST * sizeof(int) + MPI_BSEND_OVERHEAD, detached_room;
  void *buffer = malloc(room), *detached;
  MPI_Buffer_attach(buffer, room);
  modes();
  MPI_Buffer_detach(&detached, &detached_room);
  CHECK(detached == buffer && detached_room == room);
  completion();
  errors();
  orphans();
  MPI_Finalize();
}
