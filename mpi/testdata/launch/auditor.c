// A user's own audit module, which says that it was loaded.
#include <unistd.h>

unsigned la_version(unsigned version) { return write(1, "audited\n", 8) ? version : 0; }
