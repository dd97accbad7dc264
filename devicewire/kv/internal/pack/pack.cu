// Gathers and scatters the pieces of a KV cache. table.go describes the tables.

typedef long long i64;
typedef unsigned long long u64;

struct Strip {
  i64 start, firstRun, runs, buffer, origin, base, pageStride, rowStride, rowBytes, rows;
};

struct Run {
  i64 page, row, rows, before;
};

struct __attribute__((aligned(16))) Quad {
  u64 low, high;
};

// Copies n packed bytes that start at column col of the row at cache. The 32
// lanes of a warp take consecutive units, whatever the width of a row.
template <typename Unit>
__device__ __forceinline__ void copyRows(char *cache, char *packed, i64 col, int n, i64 rowBytes, i64 rowStride,
                                         int lane, bool scatter) {
  const int step = 32 * sizeof(Unit);
  int at = lane * sizeof(Unit);
  // Rows wider than a step need no division, and the others only one of 32 bits.
  i64 stepCols = step, stepBytes = 0;
  col += at;
  if (rowBytes <= step) {
    unsigned width = rowBytes;
    stepCols = step % width;
    stepBytes = step / width * rowStride;
    cache += (unsigned)col / width * rowStride;
    col = (unsigned)col % width;
  }
  for (; at < n; at += step, col += stepCols, cache += stepBytes) {
    if (col >= rowBytes) {
      col -= rowBytes;
      cache += rowStride;
    }
    Unit *piece = (Unit *)(cache + col), *slot = (Unit *)(packed + at);
    if (scatter) {
      *piece = *slot;
    } else {
      *slot = *piece;
    }
  }
}

// Each warp copies one tile of the packed range from..to, which packed holds.
extern "C" __global__ void kv_copy(const Strip *strips, i64 stripCount, const Run *runs, char *packed, i64 from, i64 to,
                                   i64 tileBytes, i64 scatter) {
  const int lane = threadIdx.x % 32;
  i64 at = from + ((i64)blockIdx.x * blockDim.x + threadIdx.x) / 32 * tileBytes;
  if (at >= to) return;
  const i64 end = at + tileBytes < to ? at + tileBytes : to;

  int index = 0;
  for (int above = stripCount; above - index > 1;) {
    int middle = (index + above) / 2;
    if (strips[middle].start <= at) index = middle; else above = middle;
  }
  Strip s = strips[index];
  i64 row = (at - s.start) / s.rowBytes, col = (at - s.start) - row * s.rowBytes, k = 0;
  if (s.rows > 0) {
    k = row / s.rows;
    row -= k * s.rows;
  } else {
    row += runs[s.firstRun].before;
    for (i64 above = s.runs; above - k > 1;) {
      i64 middle = (k + above) / 2;
      if (runs[s.firstRun + middle].before <= row) k = middle; else above = middle;
    }
    row -= runs[s.firstRun + k].before;
  }

  for (; at < end; k++, row = 0, col = 0) {
    if (k == s.runs) {
      s = strips[++index];
      k = 0;
    }
    const Run r = runs[s.firstRun + k];
    const i64 left = ((s.rows > 0 ? s.rows : r.rows) - row) * s.rowBytes - col;
    const int n = left < end - at ? left : end - at;
    char *cache = (char *)(s.origin + s.base + r.page * s.pageStride + (row + (s.rows > 0 ? 0 : r.row)) * s.rowStride);
    char *slot = packed + (at - from);
    const u64 bits = (u64)cache | (u64)slot | col | n | s.rowBytes | s.rowStride;
    if (bits % 16 == 0) {
      copyRows<Quad>(cache, slot, col, n, s.rowBytes, s.rowStride, lane, scatter);
    } else if (bits % 4 == 0) {
      copyRows<unsigned>(cache, slot, col, n, s.rowBytes, s.rowStride, lane, scatter);
    } else {
      copyRows<char>(cache, slot, col, n, s.rowBytes, s.rowStride, lane, scatter);
    }
    at += n;
  }
}

// Adds to *sum a hash of each 8-byte word of packed and its position. The last
// word is padded with zeros.
extern "C" __global__ void kv_sum(const unsigned char *packed, i64 n, u64 *sum) {
  u64 total = 0;
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; 8 * i < n; i += (i64)gridDim.x * blockDim.x) {
    u64 x = 0;
    if (8 * i + 8 <= n) {
      x = ((const u64 *)packed)[i];
    } else {
      for (int b = 0; 8 * i + b < n; b++) x |= (u64)packed[8 * i + b] << 8 * b;
    }
    x += (i + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
    total += x ^ x >> 32;
  }
  for (int distance = 16; distance > 0; distance /= 2) total += __shfl_down_sync(0xffffffff, total, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, total);
}
