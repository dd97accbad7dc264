// device DRIVER early|late|later: memory of a GPU is refused, however late the driver is loaded.
#include "../programs/check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
  if (!strcmp(argv[2], "early")) CHECK(dlopen(argv[1], RTLD_NOW));
  start();
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  int host[16] = {0}, position = 0;
  void *other = strcmp(argv[2], "later") ? NULL : dlopen("libresolv.so.2", RTLD_NOW);
  CHECK(MPI_Bcast(host, 1, MPI_INT, 0, world) == MPI_SUCCESS);
  if (other) dlclose(other);

  void *(*allocate)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "allocate");
  int *device = allocate(0), *managed = allocate(1), *pinned = allocate(2);
  char text[MPI_MAX_ERROR_STRING];
  int length, code = MPI_Send(device + 9, 1, MPI_INT, rank, 0, world);
  MPI_Error_string(code, text, &length);
  CHECK(class_of(code) == MPI_ERR_BUFFER && strstr(text, "MPI_Send") && strstr(text, "memory of a GPU"));

  MPI_Request request;
  MPI_Win window;
  MPI_File file;
  int ones[] = {1, 1}, places[] = {2, 0};
  REFUSED(MPI_Irecv(device, 1, MPI_INT, 0, 0, world, &request), MPI_ERR_BUFFER);
  REFUSED(MPI_Allreduce(host, device, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Allgatherv(host, 1, MPI_INT, device, ones, places, MPI_INT, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Alltoallv(device, ones, places, MPI_INT, host, ones, places, MPI_INT, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Reduce_local(device, host, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
  REFUSED(MPI_Pack(device, 1, MPI_INT, host, sizeof host, &position, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Pack(host, 1, MPI_INT, device, 64, &position, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Unpack(device, 64, &position, host, 1, MPI_INT, world), MPI_ERR_BUFFER);
  REFUSED(MPI_Win_create(device, 64, 1, MPI_INFO_NULL, world, &window), MPI_ERR_BUFFER);

  MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  REFUSED(MPI_Win_attach(window, device, 64), MPI_ERR_BUFFER);
  MPI_Win_free(&window);
  MPI_Win_create(pinned, 64, 1, MPI_INFO_NULL, world, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, window);
  REFUSED(MPI_Get(device, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_ERR_BUFFER);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_File_open(world, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  REFUSED(MPI_File_write(file, device, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_BUFFER);
  MPI_File_close(&file);

  MPI_Datatype both;
  MPI_Type_create_hindexed(2, ones, (MPI_Aint[]){(MPI_Aint)host, (MPI_Aint)device}, MPI_INT, &both);
  MPI_Type_commit(&both);
  REFUSED(MPI_Bcast(MPI_BOTTOM, 1, both, 0, world), MPI_ERR_BUFFER);

  *managed = 1;
  CHECK(MPI_Allreduce(managed, pinned, 1, MPI_INT, MPI_SUM, world) == MPI_SUCCESS && *pinned == size);
  CHECK(MPI_Bcast(device, 0, MPI_INT, 0, world) == MPI_SUCCESS);
  return MPI_Finalize();
}
