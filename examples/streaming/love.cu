// Rows first, first+1, ... of the n by n matrix of Love's equation.
extern "C" __global__ void assemble(float *rows, int count, int first, int n, double gap) {
  long long k = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (k >= (long long)count * n) return;
  double step = 2.0 / n, distance = (double)(first + k / n - k % n) * step;
  rows[k] = (float)(gap * step / (3.141592653589793 * (gap * gap + distance * distance)));
}

// next = source + rows * f, with one warp for each row.
extern "C" __global__ void sweep(double *next, const double *source, const float *rows, const double *f, int n) {
  const float *row = rows + (long long)blockIdx.x * n;
  double sum = 0;
  for (int j = threadIdx.x; j < n; j += 32) sum += row[j] * f[j];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x == 0) next[blockIdx.x] = source[blockIdx.x] + sum;
}
