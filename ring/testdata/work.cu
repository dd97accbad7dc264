// Reads n words and mixes each for the given number of rounds, as a stand-in
// for a block's computation.
extern "C" __global__ void work(unsigned *out, const unsigned *words, int n, int rounds) {
  unsigned sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    unsigned v = words[i];
    for (int r = 0; r < rounds; r++) v = (v ^ v >> 7) * 2654435761u;
    sum += v;
  }
  atomicAdd(out, sum);
}
