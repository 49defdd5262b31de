// The body of the vector kernels, in the compilers' portable vector types. Everything has internal
// linkage, so each source that includes this gets a copy for its own instruction set.
//
// Short lists cost mostly a mispredicted loop exit. So a list's last kTail items or fewer are
// loaded whole and masked, and a list no longer than that takes no branch on its length.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "reduce/cpu/vector_kernels.h"

namespace torch_ops::cpu {
namespace {  // NOLINT(google-build-namespaces)

template <class T, int kBytes>
struct Simd {
  using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  typedef T Vector __attribute__((vector_size(kBytes)));      // NOLINT(modernize-use-using)
  typedef Integer Mask __attribute__((vector_size(kBytes)));  // NOLINT(modernize-use-using)

  static constexpr int kLanes = kBytes / sizeof(T);
  static constexpr int kTail = 8;
  static constexpr int kBlock = 4 * kLanes > 2 * kTail ? 4 * kLanes : 2 * kTail;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

  static Vector load(const T* items) {
    Vector vector;
    memcpy(&vector, items, sizeof(vector));
    return vector;
  }

  // Mispredictions keep the processor from running far enough ahead by itself. Always inlined: GCC
  // deletes a call to a function that only prefetches.
  __attribute__((always_inline)) static void prefetch_after(const T* items, int count) {
    constexpr int kAhead = 8192 / sizeof(T);
    for (int at = 0; at < count; at += 64 / sizeof(T)) {
      __builtin_prefetch(items + kAhead + at);
    }
  }

  // The same for a long list. It takes the lines of the next four pages in turn, since memory
  // serves four streams about 1.4 times as fast as one.
  __attribute__((always_inline)) static void prefetch_four_streams(const T* items, int count) {
    constexpr uintptr_t kLine = 64;
    constexpr uintptr_t kPage = 4096;
    for (int at = 0; at < count; at += kLine / sizeof(T)) {
      const uintptr_t within = reinterpret_cast<uintptr_t>(items + at) % (4 * kPage);
      const uintptr_t line = within / kLine;
      __builtin_prefetch(reinterpret_cast<const char*>(items + at) + (4 * kPage - within) +
                         line % 4 * kPage + line / 4 * kLine);
    }
  }

  // All ones in the first `count` lanes, for a count in [-kBlock, kBlock].
  static Mask first_lanes(int count) {
    struct Table {
      Integer at[3 * kBlock];
    };
    static constexpr Table kTable = [] {
      Table table{};
      for (int i = 0; i < kBlock; ++i) {
        table.at[i] = -1;
      }
      return table;
    }();
    Mask mask;
    memcpy(&mask, &kTable.at[kBlock - count], sizeof(mask));
    return mask;
  }

  template <int kDistance, class V, size_t... kLane>
  static V swapped(V vector, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(vector, vector, (kLane ^ kDistance)...);
  }

  // Every lane gets all of them combined.
  template <int kDistance = kLanes / 2, class V, class Combine>
  static V across(V vector, Combine combine) {
    vector = combine(vector, swapped<kDistance>(vector, std::make_index_sequence<kLanes>()));
    if constexpr (kDistance > 1) {
      return across<kDistance / 2>(vector, combine);
    }
    return vector;
  }

  // One bit per lane.
  static unsigned bits(Mask mask) {
#ifdef __x86_64__
    if constexpr (kBytes == 32 && sizeof(T) == 4) {
      return _mm256_movemask_ps((Vector)mask);
    } else if constexpr (kBytes == 32) {
      return _mm256_movemask_pd((Vector)mask);
    } else if constexpr (sizeof(T) == 4) {
      return _mm_movemask_ps((Vector)mask);
    } else {
      return _mm_movemask_pd((Vector)mask);
    }
#else
    unsigned result = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      result |= (mask[lane] & 1U) << lane;
    }
    return result;
#endif
  }

  // GCC would compare and blend.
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
    return (kLargest ? b > a : b < a) ? b : a;
#endif
  }

  // `count` items, at most kCount, padded with `fill` and combined into one vector.
  template <int kCount, class Combine>
  static Vector padded(const T* items, int count, T fill, Combine& combine) {
    if constexpr (kCount <= kLanes) {
      return combine.observe(first_lanes(count) ? load(items) : Vector{} + fill);
    } else {
      constexpr int kHalf = kCount / 2;
      return combine(padded<kHalf>(items, count, fill, combine),
                     padded<kHalf>(items + kHalf, count - kHalf, fill, combine));
    }
  }

  template <int kCount, class Combine>
  static Vector whole(const T* items, Combine& combine) {
    if constexpr (kCount <= kLanes) {
      return combine.observe(load(items));
    } else {
      return combine(whole<kCount / 2>(items, combine),
                     whole<kCount / 2>(items + kCount / 2, combine));
    }
  }

  // May load up to kBlock items past the end. Chains stay short, for the accuracy of sums.
  template <class Combine>
  static Vector fold(const T* items, int count, T identity, Combine& combine) {
    constexpr int kChain = 32 * kBlock;
    prefetch_after(items, 1);
    if (count <= kTail) {
      return across(padded<kTail>(items, count, identity, combine), combine);
    }
    const int blocks_end = (count - 1) & -kBlock;
    prefetch_after(items + blocks_end, kBlock);
    Vector total = padded<kBlock>(items + blocks_end, count - blocks_end, identity, combine);
    for (int first = 0; first < blocks_end; first += kChain) {
      Vector chain = Vector{} + identity;
      const int last = first + kChain < blocks_end ? first + kChain : blocks_end;
      for (int at = first; at < last; at += kBlock) {
        if (blocks_end > 2 * kChain) {
          prefetch_four_streams(items + at, kBlock);
        } else {
          prefetch_after(items + at, kBlock);
        }
        chain = combine(chain, whole<kBlock>(items + at, combine));
      }
      total = combine(total, chain);
    }
    return across(total, combine);
  }

  struct Add {
    static Vector observe(Vector vector) { return vector; }
    Vector operator()(Vector a, Vector b) const { return a + b; }
  };

  // The processor's min and max drop NaN, so it is tracked apart.
  template <bool kLargest>
  struct Pick {
    Mask nan{};

    Vector observe(Vector vector) {
      nan |= vector != vector;
      return vector;
    }
    Vector operator()(Vector a, Vector b) const { return pick<kLargest>(a, b); }
  };

  static T sum(const T* items, int count) {
    Add add;
    return fold(items, count, 0, add)[0];
  }

  template <bool kLargest>
  static Found<T> extreme(const T* items, int count) {
    Pick<kLargest> pick;
    const T value = fold(items, count, kLargest ? -kInfinity : kInfinity, pick)[0];
    return {bits(pick.nan) != 0 ? kNan : value, count > 0};
  }

  // One bit for each of kCount items that equals `wanted`.
  template <int kCount>
  static uint64_t matches(const T* items, Vector wanted) {
    uint64_t found = 0;
    for (int at = 0; at < kCount; at += kLanes) {
      found |= uint64_t{bits(load(items + at) == wanted)} << at;
    }
    return found;
  }

  // A second look for the extreme, whose items are then in the nearest cache.
  template <bool kLargest>
  static Located<T> locate(const T* items, int count) {
    Pick<kLargest> pick;
    const Vector value = fold(items, count, kLargest ? -kInfinity : kInfinity, pick);
    int at = 0;
    if (bits(pick.nan) != 0) {
      while (items[at] == items[at]) {
        ++at;
      }
      return {kNan, at};
    }
    if (count <= kTail) {
      const int position = __builtin_ctzll(matches<kTail>(items, value) | 1U << kTail);
      return {value[0], position | -static_cast<int>(count == 0)};
    }
    uint64_t found = 0;
    while ((found = matches<kBlock>(items + at, value)) == 0) {
      prefetch_after(items + count + at / 2, kBlock / 2);  // keeps memory busy meanwhile
      at += kBlock;
    }
    return {value[0], at + __builtin_ctzll(found)};
  }

  static bool mostly_empty(const int* bounds, int segments) {
    int empty = 0;
    for (int k = 0; k < segments; ++k) {
      empty += bounds[k] == bounds[k + 1];
    }
    return 2 * empty > segments;
  }

  // Finds the segments that have items from a bit mask, with no branch per empty one.
  template <class State, State (*kFold)(const T*, int)>
  static void each_not_empty(const T* items, const int* bounds, int segments, State* states) {
    const State empty = kFold(items, 0);
    for (int first = 0; first < segments; first += 64) {
      uint64_t pending = 0;
      for (int k = segments < first + 64 ? segments : first + 64; k-- > first;) {
        pending = 2 * pending + (bounds[k] != bounds[k + 1]);
        states[k] = empty;
      }
      for (; pending != 0; pending &= pending - 1) {
        const int k = first + __builtin_ctzll(pending);
        states[k] = kFold(items + bounds[k], bounds[k + 1] - bounds[k]);
      }
    }
  }

  // The segments that end too near `readable` are folded from a padded copy, with the same result.
  template <class State, State (*kFold)(const T*, int)>
  __attribute__((flatten)) static void each(const T* items, int readable, const int* bounds,
                                            int segments, State* states) {
    int k = 0;
    if (bounds[segments] + kBlock <= readable && segments >= 64 && mostly_empty(bounds, segments)) {
      return each_not_empty<State, kFold>(items, bounds, segments, states);
    }
    for (; k < segments && bounds[k + 1] + kBlock <= readable; ++k) {
      states[k] = kFold(items + bounds[k], bounds[k + 1] - bounds[k]);
    }
    if (k < segments) {
      const int first = bounds[k];
      const int count = bounds[segments] - first;
      T* const copy = new T[count + kBlock];
      memcpy(copy, items + first, count * sizeof(T));
      memset(copy + count, 0, kBlock * sizeof(T));
      for (; k < segments; ++k) {
        states[k] = kFold(copy + bounds[k] - first, bounds[k + 1] - bounds[k]);
      }
      delete[] copy;
    }
  }

  static constexpr VectorKernels<T> kernels() {
    return {each<T, sum>, each<Found<T>, extreme<false>>, each<Found<T>, extreme<true>>,
            each<Located<T>, locate<false>>, each<Located<T>, locate<true>>};
  }
};

template <int kBytes>
constexpr InstructionSet make_instruction_set() {
  return {Simd<float, kBytes>::kernels(), Simd<double, kBytes>::kernels()};
}

}  // namespace
}  // namespace torch_ops::cpu
