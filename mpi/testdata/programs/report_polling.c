// Ranks that only poll are stalled too, also when the C layer answers most of their polls.
// ranks: 2
// flags: --stall-timeout 1s
// fails: Iprobe.* at report_polling.c:13
#include <unistd.h>

#include "check.h"

int main(void) {
  int found = 0;
  start();
  while (!found) {
    MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (rank == 1) usleep(20000);
  }
  MPI_Finalize();
}
