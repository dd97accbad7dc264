// Element-wise reductions over all ranks' operands, bit for bit those of the twin
// in combine.go.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

// These follow reduce.Type and reduce.Op; Average is the sum over the number of ranks.
enum Type { Bool = 1, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float16, BFloat16, Float32, Float64, Complex64, Complex128 };
enum Op { Average, Sum, Prod, Min, Max, And, Or, Xor, LogicalAnd, LogicalOr, LogicalXor, MinLoc, MaxLoc };

// Each number format has Bits as stored and a Value to compute with. A NaN is
// stored with every bit set.
struct Double {
  typedef u64 Bits;
  typedef double Value;
  static __device__ double load(u64 bits) { return __longlong_as_double(bits); }
  static __device__ u64 store(double v) { return v != v ? ~0ull : __double_as_longlong(v); }
};

struct Single {
  typedef u32 Bits;
  typedef float Value;
  static __device__ float load(u32 bits) { return __uint_as_float(bits); }
  static __device__ u32 store(float v) { return v != v ? ~0u : __float_as_uint(v); }
};

// shiftToNearest drops the low n bits, rounding ties to even.
static __device__ u32 shiftToNearest(u32 bits, int n) { return (bits + (1u << (n - 1)) - 1 + (bits >> n & 1)) >> n; }

struct Brain {
  typedef u16 Bits;
  typedef float Value;
  static __device__ float load(u16 bits) { return __uint_as_float(u32(bits) << 16); }
  static __device__ u16 store(float v) { return v != v ? 0xffff : shiftToNearest(__float_as_uint(v), 16); }
};

struct Half {
  typedef u16 Bits;
  typedef float Value;
  static const u32 rebias = (127 - 15) << 23;
  static __device__ float load(u16 bits) {
    u32 size = bits & 0x7fff, wide = size << 13;
    if (size < 0x400) wide = __float_as_uint(float(size) * (1.0f / (1 << 24)));
    else wide += size < 0x7c00 ? rebias : 2 * rebias;
    return __uint_as_float(wide | u32(bits & 0x8000) << 16);
  }
  static __device__ u16 store(float v) {
    if (v != v) return 0xffff;
    u32 sign = __float_as_uint(v) >> 16 & 0x8000, size = __float_as_uint(v) & 0x7fffffff;
    // Floats just above one half are spaced as subnormal halves are, so the addition rounds.
    if (size < rebias + (1 << 23)) return sign | (__float_as_uint(__uint_as_float(size) + 0.5f) - __float_as_uint(0.5f));
    u32 narrow = shiftToNearest(size - rebias, 13);
    return sign | (narrow < 0x7c00 ? narrow : 0x7c00);
  }
};

// below reports whether min(x, y) is x and not y: a NaN wins, and -0 is below +0.
template <class V> __device__ bool below(V x, V y) {
  if (x == y) return __double_as_longlong(x) < 0 && __double_as_longlong(y) >= 0;
  return x < y || (x != x && y == y);
}

// Each kind of element has Bits, apply for the operators that go pair by pair, and
// beats for MinLoc and MaxLoc.
template <class F> struct Real {
  typedef typename F::Bits Bits;
  static __device__ Bits apply(int op, Bits a, Bits b) {
    typename F::Value x = F::load(a), y = F::load(b);
    return F::store(beats(op == Min, b, a) ? y : x);
  }
  static __device__ bool beats(bool least, Bits a, Bits b) {
    return least ? below(F::load(a), F::load(b)) : below(-F::load(a), -F::load(b));
  }
};

template <class T> struct Integer {
  typedef T Bits;
  static __device__ T apply(int op, T a, T b) {
    switch (op) {
    case Sum: return T(u64(a) + u64(b));
    case Prod: return T(u64(a) * u64(b));
    case Min: return a < b ? a : b;
    case Max: return a > b ? a : b;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case LogicalAnd: return a && b;
    case LogicalOr: return a || b;
    default: return !a != !b;
    }
  }
  static __device__ bool beats(bool least, T a, T b) { return least ? a < b : a > b; }
};

template <class F> struct ComplexProduct {
  struct Bits { typename F::Bits re, im; };
  static __device__ Bits apply(int, Bits a, Bits b) {
    double p = F::load(a.re), q = F::load(a.im), r = F::load(b.re), s = F::load(b.im);
    return Bits{F::store(p * r - q * s), F::store(p * s + q * r)};
  }
};

template <class E> struct Located {
  struct Bits { u64 value; i64 index; };
  static __device__ Bits apply(int op, Bits a, Bits b) {
    typename E::Bits x = a.value, y = b.value;
    return E::beats(op == MinLoc, y, x) || (b.index < a.index && !E::beats(op == MinLoc, x, y)) ? b : a;
  }
};

struct Job {
  char *dst;
  const char *own, *slots;
  i64 bytes, stride;
  int self, ranks, op;
  template <class Bits> __device__ Bits operand(int rank, i64 i) const { return ((const Bits *)(rank == self ? own : slots + rank * stride))[i]; }
};

#define EACH(i, Bits) for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < j.bytes / i64(sizeof(Bits)); i += i64(gridDim.x) * blockDim.x)

template <class E> __device__ void run(Job j) {
  typedef typename E::Bits Bits;
#pragma unroll 1
  EACH(i, Bits) {
    Bits result = j.operand<Bits>(0, i);
#pragma unroll 1
    for (int rank = 1; rank < j.ranks; rank++) result = E::apply(j.op, result, j.operand<Bits>(rank, i));
    ((Bits *)j.dst)[i] = result;
  }
}

template <class E> __device__ void runOrdered(Job j) {
  if (j.op >= MinLoc) run<Located<E>>(j);
  else run<E>(j);
}

// Sums, averages or multiplies floats, N to a load. The result stays a Value until
// the end, so 16-bit formats are rounded once.
template <class F, int N> __device__ void accumulate(Job j) {
  struct alignas(N * sizeof(typename F::Bits)) Vector { typename F::Bits at[N]; };
#pragma unroll 1
  EACH(i, Vector) {
    Vector v = j.operand<Vector>(0, i);
    typename F::Value result[N];
    for (int k = 0; k < N; k++) result[k] = F::load(v.at[k]);
#pragma unroll 1
    for (int rank = 1; rank < j.ranks; rank++) {
      v = j.operand<Vector>(rank, i);
      for (int k = 0; k < N; k++) result[k] = j.op == Prod ? result[k] * F::load(v.at[k]) : result[k] + F::load(v.at[k]);
    }
    for (int k = 0; k < N; k++) v.at[k] = F::store(j.op == Average ? result[k] / j.ranks : result[k]);
    ((Vector *)j.dst)[i] = v;
  }
}

template <class F> __device__ void runReal(Job j) {
  if (j.op > Prod) return runOrdered<Real<F>>(j);
  // Sums of floats are what training spends its time on, so they go 16 bytes at a time.
  if ((u64(j.dst) | u64(j.own) | u64(j.slots) | j.stride) % 16 == 0) {
    accumulate<F, 16 / sizeof(typename F::Bits)>(j);
    const i64 done = j.bytes & ~15ll;
    j.dst += done, j.own += done, j.slots += done, j.bytes -= done;
  }
  accumulate<F, 1>(j);
}

extern "C" __global__ void combine(char *dst, const char *own, const char *slots, i64 bytes, i64 stride, int self, int ranks, int type, int op) {
  Job j = {dst, own, slots, bytes, stride, self, ranks, op};
  if (type >= Complex64 && op <= Sum) type = type == Complex64 ? Float32 : Float64;
  switch (type) {
  case Int8: return runOrdered<Integer<signed char>>(j);
  case Int16: return runOrdered<Integer<short>>(j);
  case Int32: return runOrdered<Integer<int>>(j);
  case Int64: return runOrdered<Integer<i64>>(j);
  case Bool:
  case Uint8: return runOrdered<Integer<u8>>(j);
  case Uint16: return runOrdered<Integer<u16>>(j);
  case Uint32: return runOrdered<Integer<u32>>(j);
  case Uint64: return runOrdered<Integer<u64>>(j);
  case Float16: return runReal<Half>(j);
  case BFloat16: return runReal<Brain>(j);
  case Float32: return runReal<Single>(j);
  case Float64: return runReal<Double>(j);
  case Complex64: return run<ComplexProduct<Single>>(j);
  case Complex128: return run<ComplexProduct<Double>>(j);
  }
}
