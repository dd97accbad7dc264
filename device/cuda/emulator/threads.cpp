// Runs the threads of a block as coroutines, on amd64. A thread runs until it
// waits or does an atomic operation, and blocks alternate the order of their
// threads, so a missing barrier gives a wrong result.
#include "kernel.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

// Saves the callee's registers and stack in *from, and resumes to.
extern "C" void emulator_switch(void **from, void *to);
asm(".text\n.hidden emulator_switch\n.globl emulator_switch\nemulator_switch:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; pop %rax; jmp *%rax\n");

namespace emulator {

alignas(16) unsigned char shared[48 << 10];

namespace {

enum State { ready, atBlock, atWarp, returned };

struct Thread {
  void *stack;
  State state;
  unsigned mask;
  uint64_t value;
  const uint64_t *received;
};

constexpr int stackWords = 4096 + 8; // the 8 spread the stacks over cache sets
alignas(16) void *stacks[1024][stackWords];
Thread threads[1024];
uint64_t values[1024][32]; // of a meeting of lanes, kept at its first lane
void *scheduler;
int size, votes;
const Body *body;

void suspend(State state) {
  Thread &self = threads[threadIdx.x];
  self.state = state;
  emulator_switch(&self.stack, scheduler);
}

void start() {
  (*body)();
  suspend(returned);
}

// Releases the lanes that wait with the mask of thread first, if all have come.
void releaseWarp(int first) {
  Thread *warp = &threads[first & ~31];
  unsigned mask = threads[first].mask;
  int lanes = min(32, size - (first & ~31));
  for (int i = 0; i < lanes; i++)
    if (mask >> i & 1 && warp[i].state != returned && (warp[i].state != atWarp || warp[i].mask != mask)) return;
  for (int i = 0; i < 32; i++) {
    bool came = i < lanes && mask >> i & 1 && warp[i].state == atWarp;
    values[first][i] = came ? warp[i].value : 0xA5A5A5A5A5A5A5A5;
    if (came) warp[i].state = ready, warp[i].received = values[first];
  }
}

bool runBlock(bool backwards) {
  for (int i = 0; i < size; i++) {
    stacks[i][stackWords - 2] = (void *)start;
    threads[i] = {&stacks[i][stackWords - 8], ready};
  }
  for (;;) {
    for (int i = 0; i < size; i++) {
      threadIdx.x = backwards ? size - 1 - i : i;
      if (threads[threadIdx.x].state == ready) emulator_switch(&scheduler, threads[threadIdx.x].stack);
    }
    int count[4] = {};
    for (int i = 0; i < size; i++) {
      if (threads[i].state == atWarp) releaseWarp(i);
      count[threads[i].state]++;
    }
    if (count[ready]) continue;
    if (count[atWarp] || !count[atBlock]) return count[returned] == size;
    votes = 0;
    for (int i = 0; i < size; i++)
      if (threads[i].state == atBlock) threads[i].state = ready, votes += threads[i].value;
  }
}

} // namespace

int meetBlock(bool vote) {
  threads[threadIdx.x].value = vote;
  suspend(atBlock);
  return votes;
}

const uint64_t *meetWarp(unsigned mask, uint64_t value) {
  Thread &self = threads[threadIdx.x];
  self.mask = mask, self.value = value;
  suspend(atWarp);
  return self.received;
}

void pause() { suspend(ready); }

bool run(const Body &b, uint3 grid, uint3 block) {
  static unsigned launches;
  body = &b, gridDim = grid, blockDim = block, size = block.x;
  bool backwards = ++launches % 2;
  for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
    for (unsigned i = 0; i < grid.x; i++) {
      blockIdx.x = backwards ? grid.x - 1 - i : i;
      if (!runBlock((i + launches / 2) % 2)) return false;
    }
  return true;
}

} // namespace emulator
