// What the self-checking programs share. Each starts with comments that tell the test how to run it:
//
//   ranks: 1 4        the sizes of its jobs
//   flags: --strict   more flags for the launcher; several such lines make several jobs
//   fails: REGEXP     the job must fail, and print that
//   prints: REGEXP    the job must print that
#pragma once
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

#define CHECK(condition)                                                                       \
  do {                                                                                         \
    if (!(condition)) {                                                                        \
      fprintf(stderr, "%s:%d: rank %d: %s is false\n", __FILE__, __LINE__, rank, #condition); \
      MPI_Abort(MPI_COMM_WORLD, 1);                                                            \
    }                                                                                          \
  } while (0)

// REFUSED checks the class of the error that a call returns.
#define REFUSED(call, class) CHECK(class_of(call) == (class))

static inline int class_of(int code) {
  int class;
  MPI_Error_class(code, &class);
  return class;
}

static inline void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}
