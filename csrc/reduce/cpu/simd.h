// Operations on the compilers' portable vector types. They have internal linkage, so each source
// that includes this gets a copy for its own instruction set.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace torch_ops::cpu {
namespace {  // NOLINT(google-build-namespaces)

template <class T, int kBytes>
struct Simd {
  using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  typedef T Vector __attribute__((vector_size(kBytes)));      // NOLINT(modernize-use-using)
  typedef Integer Mask __attribute__((vector_size(kBytes)));  // NOLINT(modernize-use-using)

  static constexpr int kLanes = kBytes / sizeof(T);

  static Vector load(const T* items) {
    Vector vector;
    memcpy(&vector, items, sizeof(vector));
    return vector;
  }

  static void store(T* items, Vector vector) { memcpy(items, &vector, sizeof(vector)); }

  // One bit per lane.
  static unsigned bits(Mask mask) {
#ifdef __x86_64__
    if constexpr (kBytes == 32 && sizeof(T) == 4) {
      return _mm256_movemask_ps((__m256)mask);
    } else if constexpr (kBytes == 32) {
      return _mm256_movemask_pd((__m256d)mask);
    } else if constexpr (sizeof(T) == 4) {
      return _mm_movemask_ps((__m128)mask);
    } else {
      return _mm_movemask_pd((__m128d)mask);
    }
#else
    unsigned result = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      result |= (mask[lane] & 1U) << lane;
    }
    return result;
#endif
  }

  // The larger or smaller in each lane, and `b` where either is NaN. GCC would compare and blend.
  template <bool kLargest>
  static Vector pick(Vector a, Vector b) {
#ifdef __x86_64__
    if constexpr (kBytes == 32 && sizeof(T) == 4) {
      return kLargest ? _mm256_max_ps(a, b) : _mm256_min_ps(a, b);
    } else if constexpr (kBytes == 32) {
      return kLargest ? _mm256_max_pd(a, b) : _mm256_min_pd(a, b);
    } else if constexpr (sizeof(T) == 4) {
      return kLargest ? _mm_max_ps(a, b) : _mm_min_ps(a, b);
    } else {
      return kLargest ? _mm_max_pd(a, b) : _mm_min_pd(a, b);
    }
#else
    return (kLargest ? a > b : a < b) ? a : b;
#endif
  }

  // Every lane gets all of them combined.
  template <int kDistance = kLanes / 2, class Combine>
  static Vector across(Vector vector, Combine combine) {
    vector = combine(vector, swapped<kDistance>(vector, Lanes()));
    if constexpr (kDistance > 1) {
      return across<kDistance / 2>(vector, combine);
    }
    return vector;
  }

  // Lane k gets what `across` would make of vectors[k], in a third of the steps.
  template <int kDistance = 1, class Combine>
  static Vector across_each(const Vector* vectors, Combine combine) {
    if constexpr (kDistance == kLanes) {
      return vectors[0];
    } else {
      const Vector a = across_each<2 * kDistance>(vectors, combine);
      const Vector b = across_each<2 * kDistance>(vectors + kDistance, combine);
      return combine(alternated<kDistance, 0>(a, b, Lanes()),
                     alternated<kDistance, kDistance>(a, b, Lanes()));
    }
  }

 private:
  using Lanes = std::make_index_sequence<kLanes>;

  template <int kDistance, size_t... kLane>
  static Vector swapped(Vector vector, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(vector, vector, (kLane ^ kDistance)...);
  }

  // Runs of kLength lanes from `a` and `b` in turn, each swapped at kDistance.
  template <int kLength, int kDistance, size_t... kLane>
  static Vector alternated(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b,
                                   ((kLane & kLength) == 0 ? 0 : kLanes) + (kLane ^ kDistance)...);
  }
};

}  // namespace
}  // namespace torch_ops::cpu
