// Kernels on a Pauli sum. The package's doc comment describes the layout, and
// layout.go declares the same structs. Every block has THREADS threads.
typedef unsigned u32;
typedef unsigned long long u64;

constexpr u32 THREADS = 256;
constexpr u32 DEPTH = 8; // rows per thread in a scan, so that loads overlap
constexpr u32 TILE = THREADS * DEPTH; // divides the rows of a slab
constexpr u32 DONE = ~0u;

struct Control {
  u64 rows;                       // in use or holes
  u64 base, taken, usable, freed; // positions in the ring of holes
  u64 halt;                       // the stamp of the kernel that ran out of room
};

struct Tally {
  u64 listed, growth;
  double abs, squared;
};

// Followed by the axis and the probe.
struct Branch {
  double keep[2], give[2]; // by whether a term anticommutes with the probe
  double threshold, cancellation, rounding;
  u64 parity;              // 1 selects the terms that anticommute with the axis, 0 the rest
  u64 turn;                // the axis's share of the power of i in a product
  u64 pivotWord, pivotBit; // a bit that the axis has set

  // The largest sum of a term's own part and its partner's that is dropped.
  __device__ double limit(double own) const { return fmax(threshold, fmin(cancellation * fabs(own), rounding)); }
};

// Followed by the probes and the factors.
struct Sweep {
  double threshold;
  u64 maxWeight, probes;
};

struct Block {
  u64 *records;
  u64 bytes;
};

// A row's words lie one column apart: X words, Z words, coefficient.
struct Row {
  u64 *first;
  u32 shift, words;
  __device__ u64 &operator[](u32 w) const { return first[(u64)w << shift]; }
  __device__ double coeff() const { return __longlong_as_double((*this)[2 * words]); }
  __device__ void set(double c) const { (*this)[2 * words] = __double_as_longlong(c); }
  __device__ Row after(u32 rows) const { return {first + rows, shift, words}; }
};

struct Sum {
  Control *control;
  u64 *const *slabs;
  u32 *list, *table, *holes;
  u32 words, shift, capacity, listCapacity, holeCapacity;
  __device__ Row operator[](u32 r) const { return {slabs[r >> shift] + (r & ((1u << shift) - 1)), shift, words}; }
  // A kernel goes on after its own halt, so that all threads of a block agree.
  __device__ bool halted(u32 stamp) const {
    u64 halt = control->halt;
    return halt != 0 && halt != stamp;
  }
};

#define KERNEL(name, ...) \
  extern "C" __global__ void __launch_bounds__(THREADS) name(Control *control, u64 *const *slabs, u32 *list, u32 *table, u32 *holes, \
                                                             u32 words, u32 shift, u32 capacity, u32 listCapacity, u32 holeCapacity, __VA_ARGS__)
#define SUM Sum{control, slabs, list, table, holes, words, shift, capacity, listCapacity, holeCapacity}
// Whole blocks go round this loop, so its body may hold barriers.
#define TILES(start, n, size) for (u32 start = blockIdx.x * (size); start < (n); start += gridDim.x * (size))

// Gives each thread n consecutive values of a counter, with one global atomic
// for the block. All threads of the block call it.
static __device__ u64 claim(u64 *counter, u32 n) {
  __shared__ u32 total;
  __shared__ u64 first;
  if (threadIdx.x == 0) total = 0;
  if (!__syncthreads_or(n)) return 0;
  u32 offset = n ? atomicAdd(&total, n) : 0;
  __syncthreads();
  if (threadIdx.x == 0) first = atomicAdd(counter, (u64)total);
  __syncthreads();
  return first + offset;
}

// Offers a dead row for reuse. If the ring is full, a later search finds it.
static __device__ void offer(const Sum &sum, u64 position, u32 r) {
  if (position < sum.control->base + sum.holeCapacity) sum.holes[position & (sum.holeCapacity - 1)] = r;
}

// Returns a hole or a new row, which may be past the capacity. All threads call it.
static __device__ u64 place(const Sum &sum, bool wanted) {
  u64 position = claim(&sum.control->taken, wanted);
  bool reuse = wanted && position < sum.control->usable;
  u64 fresh = claim(&sum.control->rows, wanted && !reuse);
  return reuse ? sum.holes[position & (sum.holeCapacity - 1)] : fresh;
}

// What one thread adds to a tally.
struct Account {
  int growth = 0;
  double abs = 0, squared = 0;

  __device__ void discard(double c) { abs += fabs(c), squared += c * c; }

  // Stores a coefficient, or drops the term and returns true.
  __device__ bool store(Row row, double c, double limit) {
    bool dropped = fabs(c) <= limit;
    if (dropped) discard(c), growth--;
    row.set(dropped ? 0 : c);
    return dropped;
  }

  // All threads call it.
  __device__ void post(Tally *tally) {
    __shared__ double parts[THREADS / 32][3];
    if (!__syncthreads_or(growth != 0 || abs != 0)) return;
    double values[3] = {(double)growth, abs, squared};
#pragma unroll
    for (int v = 0; v < 3; v++) {
      for (int step = 16; step > 0; step /= 2) values[v] += __shfl_down_sync(~0u, values[v], step);
      if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32][v] = values[v];
    }
    __syncthreads();
    if (threadIdx.x >= 3) return;
    double total = 0;
    for (u32 warp = 0; warp < THREADS / 32; warp++) total += parts[warp][threadIdx.x];
    if (threadIdx.x == 0) atomicAdd(&tally->growth, (u64)(long long)total);
    else atomicAdd(threadIdx.x == 1 ? &tally->abs : &tally->squared, total);
  }
};

// Sets bit d if the thread's row d of a tile anticommutes with s. It reads only
// the columns in which s has bits.
static __device__ u32 anticommuting(Row row, const u64 *s) {
  u64 crossings[DEPTH] = {};
  for (u32 w = 0; w < 2 * row.words; w++) {
    u64 mask = s[w < row.words ? w + row.words : w - row.words];
    if (mask == 0) continue;
#pragma unroll
    for (u32 d = 0; d < DEPTH; d++) crossings[d] ^= row.after(d * THREADS)[w] & mask;
  }
  u32 odd = 0;
#pragma unroll
  for (u32 d = 0; d < DEPTH; d++) odd |= (__popcll(crossings[d]) & 1) << d;
  return odd;
}

// Lists the terms that a branch acts on.
KERNEL(pauli_select, Tally *tally, const Branch *op, u32 stamp) {
  const Sum sum = SUM;
  if (sum.halted(stamp)) return;
  if (blockIdx.x == 0 && threadIdx.x == 0) { // no thread of this kernel uses the ring
    control->freed = min(control->freed, control->base + holeCapacity);
    control->base = control->taken = min(control->taken, control->usable);
    control->usable = control->freed;
  }
  const u32 rows = control->rows;
  TILES(start, rows, TILE) {
    const u32 r = start + threadIdx.x;
    const Row row = sum[r];
    u32 chosen = anticommuting(row, (const u64 *)(op + 1)) ^ (op->parity ? 0 : ~0u), live = 0;
#pragma unroll
    for (u32 d = 0; d < DEPTH; d++) {
      double c = chosen >> d & 1 && r + d * THREADS < rows ? row.after(d * THREADS).coeff() : 0;
      live |= (c != 0) << d;
    }
    for (u64 at = claim(&tally->listed, __popc(live)); live != 0 && at < listCapacity; live &= live - 1)
      list[at++] = r + (__ffs(live) - 1) * THREADS;
  }
}

// What a term keeps, and what it gives to its product with the axis.
struct Parts {
  double kept, given;
};

static __device__ Parts split(Row row, const Branch *op) {
  const u64 *axis = (const u64 *)(op + 1), *probe = axis + 2 * row.words;
  const double c = row.coeff();
  u32 turn = op->turn, side = 0;
  for (u32 w = 0, v = row.words; w < row.words; w++, v++) {
    if ((axis[w] | axis[v] | probe[w] | probe[v]) == 0) continue;
    u64 x = row[w], z = row[v];
    turn += __popcll(x & z) + 2 * __popcll(x & axis[v]) - __popcll((x ^ axis[w]) & (z ^ axis[v]));
    side ^= __popcll((x & probe[v]) ^ (z & probe[w])) & 1;
  }
  return {c * op->keep[side], (turn & 2 ? -c : c) * op->give[side]};
}

// Hashes whichever of a string and its product with the axis lacks the pivot.
static __device__ u64 pairHash(Row row, const Branch *op) {
  const u64 *axis = (const u64 *)(op + 1);
  u64 flip = row[op->pivotWord] & op->pivotBit ? ~0ull : 0, h = 0;
  for (u32 w = 0; w < 2 * row.words; w++) {
    h = (h ^ row[w] ^ (axis[w] & flip)) * 0x9e3779b97f4a7c15ull;
    h ^= h >> 32;
  }
  return h * 0x9e3779b97f4a7c15ull;
}

static __device__ bool partners(Row a, Row b, const u64 *axis) {
  u64 difference = 0;
  for (u32 w = 0; w < 2 * a.words; w++) difference |= a[w] ^ b[w] ^ axis[w];
  return difference == 0;
}

// Joins the listed terms in a table of twice their number. Of two partners the
// later finds the earlier, updates both, and strikes both off the list. An entry
// is a position in the list plus one, under as many bits of the hash as fit.
KERNEL(pauli_pair, Tally *tally, const Branch *op, u32 stamp) {
  const Sum sum = SUM;
  if (sum.halted(stamp)) return;
  if (tally->listed > listCapacity) {
    if (threadIdx.x == 0) control->halt = stamp;
    return;
  }
  const u32 listed = tally->listed, slots = 2 * listed, indexBits = 32 - __clz(listed);
  Account account;
  TILES(start, listed, THREADS) {
    const u32 i = start + threadIdx.x;
    u32 mine = DONE, other = DONE;
    bool mineDied = false, otherDied = false;
    if (i < listed) {
      mine = list[i];
      const Row row = sum[mine];
      const u64 h = pairHash(row, op);
      const u32 entry = (u32)(h >> 8) << indexBits | (i + 1);
      for (u32 slot = __umulhi(h >> 32, slots);; slot = slot + 1 == slots ? 0 : slot + 1) {
        const u32 found = atomicCAS(&table[slot], 0u, entry);
        if (found == 0) break;
        if ((found ^ entry) >> indexBits) continue;
        const u32 j = (found & ((1u << indexBits) - 1)) - 1;
        other = *(volatile u32 *)&list[j];
        if (other == DONE || !partners(row, sum[other], (const u64 *)(op + 1))) continue;
        const Parts a = split(row, op), b = split(sum[other], op);
        mineDied = account.store(row, a.kept + b.given, op->limit(a.kept));
        otherDied = account.store(sum[other], b.kept + a.given, op->limit(b.kept));
        list[i] = DONE;
        *(volatile u32 *)&list[j] = DONE;
        break;
      }
    }
    u64 position = claim(&control->freed, mineDied + otherDied);
    if (mineDied) offer(sum, position++, mine);
    if (otherDied) offer(sum, position, other);
  }
  account.post(tally);
}

// Updates the listed terms that have no partner, adds their products, and clears
// the table. A term whose product finds no room stays listed and unchanged, so
// the kernel can run again once there is some.
KERNEL(pauli_spawn, Tally *tally, const Branch *op, u32 stamp) {
  const Sum sum = SUM;
  if (sum.halted(stamp)) return;
  const u64 *axis = (const u64 *)(op + 1);
  const u32 listed = tally->listed;
  Account account;
  TILES(start, listed, THREADS) {
    const u32 i = start + threadIdx.x;
    u32 r = DONE;
    if (i < listed) r = list[i], table[2 * i] = table[2 * i + 1] = 0;
    const Parts parts = r == DONE ? Parts{0, 0} : split(sum[r], op);
    const bool stays = fabs(parts.kept) > op->threshold, fertile = fabs(parts.given) > op->threshold;
    const u64 child = place(sum, stays && fertile);
    const bool died = r != DONE && !stays && !fertile;
    if (stays && fertile && child >= capacity) {
      control->halt = stamp;
    } else if (r != DONE) {
      const Row row = sum[r];
      account.store(row, parts.kept, op->threshold);
      if (fertile) { // the product of a dropped term takes over its row
        const Row product = stays ? sum[child] : row;
        for (u32 w = 0; w < 2 * words; w++) product[w] = row[w] ^ axis[w];
        product.set(parts.given);
        account.growth++;
      } else {
        account.discard(parts.given);
      }
      list[i] = DONE;
    }
    const u64 position = claim(&control->freed, died);
    if (died) offer(sum, position, r);
  }
  account.post(tally);
}

static __device__ u32 weight(Row row) {
  u32 n = 0;
  for (u32 w = 0; w < row.words; w++) n += __popcll(row[w] | row[row.words + w]);
  return n;
}

// Scales each term by the factor that its probes pick, and truncates.
KERNEL(pauli_sweep, Tally *tally, const Sweep *op, u32 stamp) {
  const Sum sum = SUM;
  if (sum.halted(stamp)) return;
  const u64 *probes = (const u64 *)(op + 1);
  const double *factors = (const double *)(probes + op->probes * 2 * words);
  const bool truncates = op->probes == 0;
  const u32 rows = control->rows;
  Account account;
  TILES(start, rows, TILE) {
    const u32 r = start + threadIdx.x;
    const Row first = sum[r];
    u32 picks[DEPTH] = {}, dead = 0;
    for (u32 p = 0; p < op->probes; p++) {
      const u32 odd = anticommuting(first, probes + p * 2 * words);
#pragma unroll
      for (u32 d = 0; d < DEPTH; d++) picks[d] |= (odd >> d & 1) << p;
    }
    double coeffs[DEPTH];
#pragma unroll
    for (u32 d = 0; d < DEPTH; d++)
      coeffs[d] = (truncates || picks[d]) && r + d * THREADS < rows ? first.after(d * THREADS).coeff() : 0;
#pragma unroll
    for (u32 d = 0; d < DEPTH; d++) {
      if (coeffs[d] == 0) continue;
      const Row row = first.after(d * THREADS);
      const double c = coeffs[d] * factors[picks[d]];
      const double limit = op->maxWeight && weight(row) > op->maxWeight ? fabs(c) : op->threshold;
      if (c != coeffs[d] || fabs(c) <= limit) dead |= account.store(row, c, limit) << d;
    }
    for (u64 position = claim(&control->freed, __popc(dead)); dead != 0; dead &= dead - 1)
      offer(sum, position++, r + (__ffs(dead) - 1) * THREADS);
  }
  account.post(tally);
}

// Counts, for each rank other than self, the terms that it owns among n rows.
// If blocks have memory it also copies them there as records, and, unless self
// is no rank, removes them. An owner is a hash, with one bit per mask, scaled
// to the number of ranks.
KERNEL(pauli_export, u32 *counts, const Block *blocks, const u64 *masks, u32 bits, u32 ranks, u32 self, u32 from, u32 every, u32 n) {
  extern __shared__ u32 cursors[];
  const Sum sum = SUM;
  TILES(start, n, THREADS) {
    for (u32 rank = threadIdx.x; rank < ranks; rank += THREADS) cursors[rank] = 0;
    __syncthreads();
    const u32 i = start + threadIdx.x, r = from + (i < n ? i : 0) * every;
    const Row row = sum[r];
    u32 owner = self, at = 0;
    if (i < n && row.coeff() != 0) {
      u32 hash = 0;
      for (u32 w = 0; w < 2 * words; w++) {
        const u64 word = row[w];
        for (u32 b = 0; b < bits; b++) hash ^= (__popcll(word & masks[w * bits + b]) & 1) << b;
      }
      owner = (u64)hash * ranks >> bits;
    }
    if (owner != self) at = atomicAdd(&cursors[owner], 1u);
    __syncthreads();
    for (u32 rank = threadIdx.x; rank < ranks; rank += THREADS)
      if (cursors[rank]) cursors[rank] = atomicAdd(&counts[rank], cursors[rank]);
    __syncthreads();
    const bool copied = owner != self && blocks[owner].bytes != 0, removed = copied && self < ranks;
    if (copied) {
      u64 *record = blocks[owner].records + (u64)(cursors[owner] + at) * (2 * words + 1);
      for (u32 w = 0; w <= 2 * words; w++) record[w] = row[w];
    }
    const u64 position = claim(&control->freed, removed);
    if (removed) row.set(0), offer(sum, position, r);
  }
}

// Adds n records, for which there is room.
KERNEL(pauli_import, const u64 *records, u32 n) {
  const Sum sum = SUM;
  TILES(start, n, THREADS) {
    const u32 i = start + threadIdx.x;
    const u64 r = place(sum, i < n);
    if (i >= n) continue;
    const Row row = sum[r];
    for (u32 w = 0; w <= 2 * words; w++) row[w] = records[(u64)i * (2 * words + 1) + w];
  }
}

// Offers every dead row to an empty ring.
KERNEL(pauli_search, u32 rows) {
  const Sum sum = SUM;
  TILES(start, rows, THREADS) {
    const u32 r = start + threadIdx.x;
    const bool dead = r < rows && sum[r].coeff() == 0;
    const u64 position = claim(&control->freed, dead);
    if (dead) offer(sum, position, r);
  }
}

// Compaction lists the holes below row live, then fills them from above.
KERNEL(pauli_compact, u32 live, u32 filling) {
  const Sum sum = SUM;
  const u32 from = filling ? live : 0, n = filling ? control->rows - live : live;
  TILES(start, n, THREADS) {
    const u32 i = start + threadIdx.x, r = from + i;
    const bool misplaced = i < n && (sum[r].coeff() != 0) == (filling != 0);
    const u64 at = claim(filling ? &control->taken : &control->freed, misplaced);
    if (misplaced && !filling) list[at] = r;
    if (misplaced && filling)
      for (u32 w = 0; w <= 2 * words; w++) sum[list[at]][w] = sum[r][w];
  }
}

// Sets bit g of found if any term anticommutes with string g of up to 64. Entry b
// of columns has bit g set if bit b of a term crosses string g.
KERNEL(pauli_survey, u64 *found, const u64 *columns, u32 rows) {
  const Sum sum = SUM;
  u64 any = 0;
  TILES(start, rows, THREADS) {
    const u32 r = start + threadIdx.x;
    if (r >= rows || sum[r].coeff() == 0) continue;
    const Row row = sum[r];
    u64 odd = 0;
    for (u32 w = 0; w < 2 * words; w++)
      for (u64 bits = row[w]; bits != 0; bits &= bits - 1) odd ^= columns[64 * w + __ffsll(bits) - 1];
    any |= odd;
  }
  for (int step = 16; step > 0; step /= 2) any |= __shfl_xor_sync(~0u, any, step);
  if (threadIdx.x % 32 == 0 && any & ~*(volatile u64 *)found) atomicOr(found, any);
}

// A sum, and what rounding has taken from it.
struct Compensated {
  double sum, lost;
  __device__ void add(double x) {
    const double next = sum + x, part = next - sum;
    lost += (sum - (next - part)) + (x - part);
    sum = next;
  }
};

// Leaves in partials each block's part of the expectation value. State holds the
// expectation of I, X, Z and Y for each qubit.
KERNEL(pauli_expect, Compensated *partials, const double *state, u32 rows) {
  __shared__ Compensated totals[THREADS];
  const Sum sum = SUM;
  Compensated total = {0, 0};
  TILES(start, rows, THREADS) {
    const u32 r = start + threadIdx.x;
    if (r >= rows || sum[r].coeff() == 0) continue;
    const Row row = sum[r];
    double value = 1;
    for (u32 w = 0; w < words && value != 0; w++) {
      const u64 x = row[w], z = row[words + w];
      for (u64 bits = x | z; bits != 0 && value != 0; bits &= bits - 1) {
        const u32 b = __ffsll(bits) - 1;
        value *= state[4 * (64 * w + b) + (x >> b & 1) + 2 * (z >> b & 1)];
      }
    }
    total.add(row.coeff() * value);
  }
  for (u32 half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) totals[threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.x < half) total.add(totals[threadIdx.x + half].sum), total.lost += totals[threadIdx.x + half].lost;
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = total;
}
