// Kernels of the conformance suite.

// y = a*x + y + b + c, which passes a parameter of each width.
extern "C" __global__ void affine(double *y, const float *x, int n, float a, double b, long long c) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += (double)(a * x[i]) + b + (double)c;
}

// Adds up the rows that table points to, one per blockIdx.y, through shuffles
// and dynamic shared memory of one word per warp.
extern "C" __global__ void sum_rows(unsigned long long *sums, const unsigned *const *table, int n) {
  extern __shared__ unsigned long long partial[];
  const unsigned *row = table[blockIdx.y];
  unsigned long long sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += row[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (unsigned warp = 1; warp < blockDim.x / 32; warp++) sum += partial[warp];
    atomicAdd(&sums[blockIdx.y], sum);
  }
}
