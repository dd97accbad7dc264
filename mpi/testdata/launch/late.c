// Opens the library that it is given, as a plug-in host does, and prints the size of the world.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *mpi = dlopen(argv[1], RTLD_NOW);
  if (!mpi) {
    puts("absent");
    return 0;
  }
  void *world = dlsym(mpi, "ompi_mpi_comm_world");
  int size;
  ((int (*)(void *, void *))dlsym(mpi, "MPI_Init"))(NULL, NULL);
  ((int (*)(void *, int *))dlsym(mpi, "MPI_Comm_size"))(world ? world : (void *)0x44000000, &size);
  printf("size %d\n", size);
  return ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}
