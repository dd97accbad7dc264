// A stall report names the functions that the program has called, and none of the Go API.
// ranks: 5
// flags: --stall-timeout 1s
// fails: MPI_Waitall on a receive with tag 3 on rank 0 at report_names.c:19
// fails: MPI_Ssend with tag 4 on rank 1 at report_names.c:21
// fails: MPI_Win_fence #\d+ .* at report_names.c:22
// fails: MPI_Comm_split\(\) #\d+ .* at report_names.c:23
// fails: rank 4 on \S+ waiting in MPI_Finalize
#include "check.h"

int main(void) {
  MPI_Request request;
  MPI_Comm part;
  MPI_Win win;
  start();
  MPI_Comm_split(MPI_COMM_WORLD, rank == 4, 0, &part);
  MPI_Win_create_dynamic(MPI_INFO_NULL, part, &win);
  if (rank == 0) MPI_Irecv(NULL, 0, MPI_INT, 1, 3, part, &request);
  if (rank == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  if (rank == 1)
    MPI_Ssend(NULL, 0, MPI_INT, 2, 4, part);
  if (rank == 2) MPI_Win_fence(0, win);
  if (rank == 3) MPI_Comm_split(part, 0, 0, &part);
  MPI_Finalize();
}
