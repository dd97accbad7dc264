// Go's monitor thread must stay calm beside a program that computes between calls. Left alone it
// wakes some 5,000 times a second. A busy machine only makes it wake less often.
// ranks: 1
#include <sys/resource.h>

#include "check.h"

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

int main(void) {
  start();
  long before = sleeps();
  double began = MPI_Wtime();
  for (int step = 0; step < 300; step++) {
    for (double now = MPI_Wtime(); MPI_Wtime() < now + 0.001;) continue;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  CHECK(sleeps() - before < 2000 * (MPI_Wtime() - began));
  MPI_Finalize();
}
