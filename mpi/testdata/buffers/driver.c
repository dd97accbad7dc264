// A stand-in for the CUDA driver. Like the real one's, its device memory faults on the host.
#include <stdint.h>
#include <sys/mman.h>

enum { DEVICE, MANAGED, PINNED, KINDS, BYTES = 1 << 20, INVALID_VALUE = 1 };
static uintptr_t memory[KINDS];

void *allocate(int kind) {
  memory[kind] = (uintptr_t)mmap(0, BYTES, kind == DEVICE ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return (void *)memory[kind];
}

int cuPointerGetAttribute(unsigned *value, int attribute, unsigned long long address) {
  for (int kind = 0; kind < KINDS; kind++) {
    if (!memory[kind] || address - memory[kind] >= BYTES) continue;
    if (attribute != 2 && attribute != 8) return INVALID_VALUE;
    *value = attribute == 8 ? kind == MANAGED : kind == PINNED ? 1 : 2;
    return 0;
  }
  return INVALID_VALUE;
}
