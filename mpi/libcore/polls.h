// Gives again the answer of a poll that found nothing; core/polls.go decides when. The structs are
// those of abi/polls.go.

#pragma once
#include <stdint.h>

struct answer {
  uint64_t generation;
  uint32_t words, handles, stores;
  uintptr_t call[7];
  struct {
    int32_t *at, value;
  } results[2];
  const uint32_t *handles_at;
  uint32_t handle_copy[64];
};

struct polls {
  uint32_t uses, watched;
  uint64_t generation;
  struct answer answers[64];
  struct {
    const uint32_t *at;
    uint32_t value;
  } words[256];
};

extern struct polls rankwire_polls;

// answered reports whether it has served a call.
static inline int answered(const uintptr_t *call) {
  struct polls *p = &rankwire_polls;
  if (!p->uses) return 0;
  const struct answer *a = &p->answers[(call[2] + (call[3] << 8)) * 0x9e3779b97f4a7c15 >> 58];
  if (a->generation != p->generation) return 0;
  for (uint32_t i = 0; i < a->words; i++)
    if (a->call[i] != call[i]) return 0;
  for (uint32_t i = 0; i < a->handles; i++)
    if (a->handle_copy[i] != a->handles_at[i]) return 0;
  for (uint32_t i = 0; i < p->watched; i++)
    if (__atomic_load_n(p->words[i].at, __ATOMIC_RELAXED) != p->words[i].value) return 0;
  for (uint32_t i = 0; i < a->stores; i++) *a->results[i].at = a->results[i].value;
  p->uses--;
  return 1;
}
