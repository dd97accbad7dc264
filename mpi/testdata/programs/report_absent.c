// ranks: 1
// fails: MPI_Open_port at report_absent.c:8: rankwire's MPI library does not have this function
#include "check.h"

int main(void) {
  char port[MPI_MAX_PORT_NAME];
  start();
  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Finalize();
}
