// x[i] = slope * i
extern "C" __global__ void ramp(double *x, long long n, double slope) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = slope * i;
}
