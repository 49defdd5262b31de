// Types, loads and functions for generated code, on a GPU under NVRTC or on the CPU. Nothing here
// includes a header, so that a kernel builds in a fraction of a second.

#ifdef __CUDA_ARCH__
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define INDEPENDENT UNROLL
#else
#define INLINE inline __attribute__((always_inline))
#define UNROLL
#define NO_UNROLL _Pragma("GCC unroll 1")
#define INDEPENDENT _Pragma("GCC ivdep")  // no turn of the loop reads what another writes
#endif

namespace fused {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;

template <class T>
INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
INLINE T greater(T a, T b) {
  return a < b ? b : a;
}

template <class To, class From>
INLINE To bits_as(From from) {
  To to;
#ifdef __CUDA_ARCH__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

// A host compiler would branch on the data, so there the bits are masked.
template <class T>
INLINE T choose(bool condition, T a, T b) {
#ifdef __CUDA_ARCH__
  return condition ? a : b;
#else
  if constexpr (sizeof(T) == 8) {
    const i64 mask = -i64{condition};
    return bits_as<T>((bits_as<i64>(a) & mask) | (bits_as<i64>(b) & ~mask));
  } else if constexpr (sizeof(T) == 4) {
    const i32 mask = -i32{condition};
    return bits_as<T>((bits_as<i32>(a) & mask) | (bits_as<i32>(b) & ~mask));
  } else {
    return static_cast<T>((a & -i32{condition}) | (b & (i32{condition} - 1)));
  }
#endif
}

// These two are only stored. Their values are computed as floats.
struct Half {
  u16 bits;

  Half() = default;
#ifdef __CUDA_ARCH__
  INLINE Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  INLINE operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  INLINE Half(float value) : bits(bits_as<u16>(static_cast<_Float16>(value))) {}
  INLINE operator float() const { return bits_as<_Float16>(bits); }
#endif
};

struct BFloat16 {
  u16 bits;

  BFloat16() = default;
  INLINE BFloat16(float value) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const u32 wide = bits_as<u32>(value);
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
  }
  INLINE operator float() const { return bits_as<float>(u32{bits} << 16); }
};

template <class T>
INLINE T infinity() {
  return bits_as<float>(0x7f800000U);
}

template <class T>
INLINE T not_a_number() {
  return bits_as<float>(0x7fc00000U);
}

// As in torch, NaN wins.
template <class T>
INLINE T maximum(T a, T b) {
  return choose((a < b) | (b != b), b, a);
}

template <class T>
INLINE T minimum(T a, T b) {
  return choose((b < a) | (b != b), b, a);
}

template <class T>
INLINE T rectified(T x) {
  return choose(x < 0, T(0), x);
}

#if __CUDA_ARCH__ >= 800
INLINE float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

INLINE float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// A GPU's exact division and root take a slow path at 0 and NaN, which empty lists give.
template <class T>
INLINE T divided(T a, T b) {
  return a / b;
}

#ifdef __CUDA_ARCH__
// Within two units in the last place, as in Inductor's own kernels.
INLINE float divided(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

template <class T>
INLINE T root(T x) {
  const T exact = sqrt(x > 0 ? x : T(1));
  return x > 0 ? exact : x < 0 ? not_a_number<T>() : x;
}

// For x of at most 0, where the error grows only as the result vanishes.
INLINE float decay(float x) { return __expf(x); }
INLINE double decay(double x) { return exp(x); }
#else
#define FROM_BUILTIN(name)                                      \
  INLINE float name(float x) { return __builtin_##name##f(x); } \
  INLINE double name(double x) { return __builtin_##name(x); }
FROM_BUILTIN(fabs)
FROM_BUILTIN(sqrt)
FROM_BUILTIN(floor)
FROM_BUILTIN(ceil)
FROM_BUILTIN(trunc)
FROM_BUILTIN(rint)
FROM_BUILTIN(log)

template <class T>
INLINE T rsqrt(T x) {
  return 1 / sqrt(x);
}

INLINE double exp(double x) { return __builtin_exp(x); }

// Unlike the C library's it has no branch, so a loop of it can be vectorized. x = n ln 2 + r, and
// e^r is its Taylor series. 2^n comes in two halves, so that it can be subnormal or overflow.
INLINE float exp(float x) {
  const float held = choose(x < -110, -110.F, choose(x > 90, 90.F, x));
  const float shifted = held * 1.44269504F + 0x1.8p23F;  // whose low bits then hold n
  const float n = shifted - 0x1.8p23F;
  const float r = held - n * 0.693359375F + n * 2.12194440e-4F;
  const float square = r * r;
  const float high = 1 / 24.F + r * (1 / 120.F) + square * (1 / 720.F + r * (1 / 5040.F));
  const float series = 1 + (r + square * (0.5F + r * (1 / 6.F) + square * high));
  const i32 power = bits_as<i32>(shifted) - bits_as<i32>(0x1.8p23F);
  const auto two_to = [](i32 k) { return bits_as<float>(static_cast<u32>(k + 127) << 23); };
  return series * two_to(power >> 1) * two_to(power - (power >> 1));
}

template <class T>
INLINE T root(T x) {
  return sqrt(x);
}

template <class T>
INLINE T decay(T x) {
  return exp(x);
}
#endif

template <class T>
INLINE T reciprocal(T x) {
  return divided(T(1), x);
}

// N numbers that lie side by side, and are aligned for one access of up to 16 bytes.
template <class T, int N>
struct alignas((N * sizeof(T) | 16) & -(N * sizeof(T) | 16)) Packed {
  T at[N];
};

INLINE void prefetch_line(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#else
  __builtin_prefetch(address);
#endif
}

// From a tensor that no kernel of this call writes.
template <class T>
INLINE T load(const T* from) {
#ifdef __CUDA_ARCH__
  if constexpr (alignof(T) < sizeof(T)) {
    struct alignas(alignof(T)) Word {
      u8 bytes[alignof(T)];
    };
    struct {
      Word at[sizeof(T) / alignof(T)];
    } words;
    UNROLL
    for (int k = 0; k < sizeof(T) / alignof(T); ++k) {
      words.at[k] = load(reinterpret_cast<const Word*>(from) + k);
    }
    return bits_as<T>(words);
  } else if constexpr (sizeof(T) == 16) {
    return bits_as<T>(__ldg(reinterpret_cast<const uint4*>(from)));
  } else if constexpr (sizeof(T) == 8) {
    return bits_as<T>(__ldg(reinterpret_cast<const i64*>(from)));
  } else if constexpr (sizeof(T) == 4) {
    return bits_as<T>(__ldg(reinterpret_cast<const u32*>(from)));
  } else if constexpr (sizeof(T) == 2) {
    return bits_as<T>(__ldg(reinterpret_cast<const u16*>(from)));
  } else {
    return bits_as<T>(__ldg(reinterpret_cast<const u8*>(from)));
  }
#else
  return *from;
#endif
}

}  // namespace fused
