// What the programs that test files share.
#pragma once
#include "check.h"
#include <unistd.h>

static char directory[256], path[300];

// start_with_directory gives the job a directory of its own, and a path in it. Errors of files are fatal.
static inline void start_with_directory(void) {
  start();
  if (rank == 0) {
    snprintf(directory, sizeof directory, "%s/files-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    CHECK(mkdtemp(directory));
  }
  MPI_Bcast(directory, sizeof directory, MPI_CHAR, 0, MPI_COMM_WORLD);
  snprintf(path, sizeof path, "%s/data", directory);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
}

// finish checks that no file is left.
static inline int finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) CHECK(rmdir(directory) == 0);
  return MPI_Finalize();
}

// scratch opens a new file that closing removes. The key of its one hint may be null.
static inline MPI_File scratch(const char *key, const char *value) {
  MPI_Info info;
  MPI_File file;
  MPI_Info_create(&info);
  if (key) MPI_Info_set(info, key, value);
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE, info, &file);
  MPI_Info_free(&info);
  return file;
}

// contents reads the file without MPI, between the earlier calls of all ranks and their later ones.
static inline size_t contents(void *buffer, size_t room) {
  MPI_Barrier(MPI_COMM_WORLD);
  FILE *file = fopen(path, "r");
  CHECK(file);
  size_t n = fread(buffer, 1, room, file);
  fclose(file);
  MPI_Barrier(MPI_COMM_WORLD);
  return n;
}

static inline int elements(MPI_Status *status, MPI_Datatype type) {
  int n;
  MPI_Get_elements(status, type, &n);
  return n;
}

static inline MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}
