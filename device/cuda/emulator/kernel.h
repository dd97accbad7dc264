// What CUDA C offers a kernel, in plain C++, so that its source runs on the CPU.
#pragma once
#include <cstdint>
#include <cstring>
#include <functional>
#include <math.h>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) alignas(n)
#define __shared__ static // blocks run one at a time

#define VECTORS(name, T) \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(uchar, unsigned char)
VECTORS(ushort, unsigned short)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(longlong, long long)
VECTORS(ulonglong, unsigned long long)
VECTORS(float, float)
VECTORS(double, double)
struct uint3 { unsigned x, y, z; };

extern uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace emulator {

// A kernel copies its parameters, and returns what each thread runs.
using Body = std::function<void()>;
using Kernel = std::function<Body(void **)>;
// A module goes by the digest in the header of its PTX.
void enrol(const char *module, const char *name, Kernel kernel);
// Runs a grid. It returns false if threads wait for each other for ever.
bool run(const Body &body, uint3 grid, uint3 block);

extern unsigned char shared[48 << 10];
// Waits for the block, and returns how many threads passed true.
int meetBlock(bool vote);
// Waits for the lanes of mask, and returns the value of each.
const uint64_t *meetWarp(unsigned mask, uint64_t value);
// Lets other threads run, as they may between any two atomic operations.
void pause();

template <class T> T parameter(const void *p) {
  T value;
  memcpy(&value, p, sizeof value);
  return value;
}
template <class... A, size_t... I> Body bind(void (*f)(A...), void **p, std::index_sequence<I...>) {
  return std::bind(f, parameter<A>(p[I])...);
}
template <class... A> bool add(const char *module, const char *name, void (*f)(A...)) {
  enrol(module, name, [f](void **p) { return emulator::bind(f, p, std::index_sequence_for<A...>()); });
  return true;
}

inline int lane() { return threadIdx.x % 32; }
template <class T> const uint64_t *exchange(unsigned mask, T value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return meetWarp(mask, bits);
}
// Takes the value of the lane at position from in the caller's group of width.
template <class T> T shuffle(unsigned mask, T value, int from, int width) {
  const uint64_t *all = exchange(mask, value);
  return from < 0 || from >= width ? value : parameter<T>(&all[lane() / width * width + from]);
}
template <class T> unsigned match(unsigned mask, T value, bool own) {
  const uint64_t *all = exchange(mask, value);
  unsigned lanes = 0;
  for (int i = 0; i < 32; i++) lanes |= unsigned(all[i] == (own ? all[lane()] : 1)) << i;
  return lanes & mask;
}
template <class T, class F> T update(T *p, F f) {
  pause();
  return std::exchange(*p, f(*p));
}
template <class T> using Same = std::common_type_t<T>;

} // namespace emulator

inline void __syncthreads() { emulator::meetBlock(false); }
inline int __syncthreads_count(int vote) { return emulator::meetBlock(vote); }
inline int __syncthreads_or(int vote) { return emulator::meetBlock(vote) != 0; }
inline int __syncthreads_and(int vote) { return emulator::meetBlock(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { emulator::meetWarp(mask, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline unsigned __activemask() { return 1u << emulator::lane(); } // all that a kernel may rely on

template <class T> T __shfl_sync(unsigned m, T v, int from, int w = 32) { return emulator::shuffle(m, v, from & (w - 1), w); }
template <class T> T __shfl_up_sync(unsigned m, T v, int by, int w = 32) { return emulator::shuffle(m, v, emulator::lane() % w - by, w); }
template <class T> T __shfl_down_sync(unsigned m, T v, int by, int w = 32) { return emulator::shuffle(m, v, emulator::lane() % w + by, w); }
template <class T> T __shfl_xor_sync(unsigned m, T v, int by, int w = 32) { return emulator::shuffle(m, v, emulator::lane() % w ^ by, w); }
template <class T> unsigned __match_any_sync(unsigned m, T v) { return emulator::match(m, v, true); }
inline unsigned __ballot_sync(unsigned m, int vote) { return emulator::match(m, uint64_t(vote != 0), false); }
inline int __any_sync(unsigned m, int vote) { return __ballot_sync(m, vote) != 0; }
inline int __all_sync(unsigned m, int vote) { return __ballot_sync(m, !vote) == 0; }

#define ATOMIC(name, result) \
  template <class T> T name(T *p, emulator::Same<T> v) { return emulator::update(p, [=](T old) -> T { return result; }); }
ATOMIC(atomicAdd, old + v)
ATOMIC(atomicSub, old - v)
ATOMIC(atomicExch, v)
ATOMIC(atomicMin, v < old ? v : old)
ATOMIC(atomicMax, v > old ? v : old)
ATOMIC(atomicAnd, old & v)
ATOMIC(atomicOr, old | v)
ATOMIC(atomicXor, old ^ v)
template <class T> T atomicCAS(T *p, emulator::Same<T> expected, emulator::Same<T> v) {
  return emulator::update(p, [=](T old) { return old == expected ? v : old; });
}

template <class T> T __ldg(const T *p) { return *p; }
template <class T> T __ldcg(const T *p) { return *p; }
template <class T> T __ldcs(const T *p) { return *p; }
template <class T> void __stcs(T *p, T v) { *p = v; }
template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return a < b ? a : b; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a > b ? a : b; }
inline int __popc(unsigned v) { return __builtin_popcount(v); }
inline int __popcll(unsigned long long v) { return __builtin_popcountll(v); }
inline int __ffs(int v) { return __builtin_ffs(v); }
inline int __ffsll(long long v) { return __builtin_ffsll(v); }
inline int __clz(int v) { return v ? __builtin_clz(v) : 32; }
inline int __clzll(long long v) { return v ? __builtin_clzll(v) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }
inline float __uint_as_float(unsigned v) { return emulator::parameter<float>(&v); }
inline float __int_as_float(int v) { return emulator::parameter<float>(&v); }
inline unsigned __float_as_uint(float v) { return emulator::parameter<unsigned>(&v); }
inline int __float_as_int(float v) { return emulator::parameter<int>(&v); }
inline double __longlong_as_double(long long v) { return emulator::parameter<double>(&v); }
inline long long __double_as_longlong(double v) { return emulator::parameter<long long>(&v); }
