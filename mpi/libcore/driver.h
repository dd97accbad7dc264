#include <stdint.h>

#pragma GCC visibility push(hidden)

enum rankwire_place { RANKWIRE_NO_DRIVER, RANKWIRE_HOST, RANKWIRE_DEVICE };

// rankwire_place_of asks the CUDA driver whether only a GPU can reach an address.
enum rankwire_place rankwire_place_of(uintptr_t address);

// rankwire_newcomer returns a word that is zero for as long as the process cannot have that driver.
uintptr_t *rankwire_newcomer(void);

#pragma GCC visibility pop
