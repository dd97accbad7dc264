// short CALL BYTES MAPPED: rank 1 gives a call a buffer of which only the first bytes are mapped.
// After an immediate call it makes no other, unless that is MPI_Issend or MPI_Recv_init.
#include "../programs/check.h"
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
  start();
  int bytes = atoi(argv[2]), mapped = rank == 1 ? atoi(argv[3]) : bytes, room = (bytes + 0xffff) & ~0xffff;
  char *pages = mmap(NULL, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + room, room, PROT_NONE);
  char *buffer = pages + room - mapped, *good = calloc(bytes, 2);
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request;
  MPI_Win window;
  MPI_File file;
  MPI_Barrier(world);
#define IS(name) !strcmp(argv[1], #name)
  if (IS(MPI_Send) || IS(MPI_Isend) || IS(MPI_Issend)) {
    if (rank == 0) MPI_Recv(good, bytes, MPI_BYTE, 1, 0, world, MPI_STATUS_IGNORE);
    else if (IS(MPI_Send)) MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, world);
    else if (IS(MPI_Isend)) MPI_Isend(buffer, bytes, MPI_BYTE, 0, 0, world, &request);
    else MPI_Issend(buffer, bytes, MPI_BYTE, 0, 0, world, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (IS(MPI_Recv) || IS(MPI_Irecv) || IS(MPI_Recv_init)) {
    if (rank == 1 && IS(MPI_Irecv)) MPI_Irecv(buffer, bytes, MPI_BYTE, 0, 0, world, &request);
    if (rank == 1 && IS(MPI_Recv_init)) MPI_Recv_init(buffer, bytes, MPI_BYTE, 0, 0, world, &request), MPI_Start(&request);
    MPI_Barrier(world);
    if (rank == 0) MPI_Send(good, bytes, MPI_BYTE, 1, 0, world);
    else if (IS(MPI_Recv)) MPI_Recv(buffer, bytes, MPI_BYTE, 0, 0, world, MPI_STATUS_IGNORE);
    else if (IS(MPI_Recv_init)) MPI_Barrier(world);
  } else if (IS(MPI_Allreduce)) {
    MPI_Allreduce(buffer, good, bytes / 8, MPI_DOUBLE, MPI_SUM, world);
  } else if (IS(MPI_Iallreduce)) {
    MPI_Iallreduce(good, buffer, bytes / 8, MPI_DOUBLE, MPI_SUM, world, &request);
  } else if (IS(MPI_Win_create)) {
    MPI_Win_create(buffer, bytes, 1, MPI_INFO_NULL, world, &window);
    MPI_Win_lock_all(0, window);
    if (rank == 0) MPI_Put(good, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
    MPI_Win_unlock_all(window);
  } else if (IS(MPI_Put) || IS(MPI_Get)) {
    MPI_Win_create(good, bytes, 1, MPI_INFO_NULL, world, &window);
    MPI_Win_lock_all(0, window);
    if (rank == 1 && IS(MPI_Put)) MPI_Put(buffer, bytes, MPI_BYTE, 0, 0, bytes, MPI_BYTE, window);
    if (rank == 1 && IS(MPI_Get)) MPI_Get(buffer, bytes, MPI_BYTE, 0, 0, bytes, MPI_BYTE, window);
    MPI_Win_unlock_all(window);
  } else if (IS(MPI_File_iwrite)) {
    MPI_File_open(world, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_iwrite(file, buffer, bytes, MPI_BYTE, &request);
  }
  for (;;) pause();
}
