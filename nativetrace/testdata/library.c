#include <stdlib.h>

// The large frame is one that some unwinders stop at.
void inner(int *p, int how) {
  volatile char frame[8192];
  frame[0] = 1;
  if (how) abort();
  *p = frame[0];
}

static void hidden(int how) { inner(0, how); }

void outer(int how) { hidden(how); }
