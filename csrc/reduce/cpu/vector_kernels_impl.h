// The body of the vector kernels. Everything has internal linkage, as in simd.h.
//
// Short lists cost mostly a mispredicted loop exit, and the steps across a vector's lanes. So a
// list's last items are loaded whole and padded, and lists of up to kShort items are taken a
// vector's worth at a time, with no branch on their lengths.
#pragma once

#include <limits>

#include "reduce/cpu/simd.h"
#include "reduce/cpu/vector_kernels.h"
#include "schedules/cpu/prefetch.h"

namespace torch_ops::cpu {
namespace {  // NOLINT(google-build-namespaces)

template <class T, int kBytes>
struct Kernels {
  using V = Simd<T, kBytes>;
  using Vector = typename V::Vector;
  using Mask = typename V::Mask;

  static constexpr int kLanes = V::kLanes;
  static constexpr int kShort = 8;
  static constexpr int kBlock = 4 * kLanes > 2 * kShort ? 4 * kLanes : 2 * kShort;
  static constexpr int kChain = 32 * kBlock;  // short, for the accuracy of sums
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  static TORCH_OPS_PREFETCHES void prefetch_after(const T* items, int count) {
    for (int at = 0; at < count; at += kPrefetchStep / sizeof(T)) {
      prefetch_next_window(items + at);
    }
  }

  // A part of a table that has kBlock of kInside, and then as many of kOutside.
  template <class Sides>
  static Vector window(int64_t at) {
    struct Table {
      typename Sides::Lane at[2 * kBlock];
    };
    static constexpr Table kTable = [] {
      Table table{};
      for (int i = 0; i < 2 * kBlock; ++i) {
        table.at[i] = i < kBlock ? Sides::kInside : Sides::kOutside;
      }
      return table;
    }();
    Vector vector;
    memcpy(&vector, &kTable.at[at], sizeof(vector));
    return vector;
  }

  // An operation combines two vectors. Items reach it through `whole`, or through `padded` with a
  // window, outside which they become the identity.
  struct Add {
    using Lane = typename V::Integer;
    static constexpr Lane kInside = -1;
    static constexpr Lane kOutside = 0;
    static constexpr T kIdentity = 0;

    static Vector whole(Vector items) { return items; }
    static Vector padded(Vector items, Vector window) {
      return (Vector)((Mask)items & (Mask)window);
    }
    Vector operator()(Vector a, Vector b) const { return a + b; }
  };

  // The processor's min and max drop NaN. So NaN is loaded as the best infinity, and a list that
  // gives that is looked at again.
  template <bool kLargest>
  struct Pick {
    using Lane = T;
    static constexpr T kInside = kLargest ? kInfinity : -kInfinity;
    static constexpr T kOutside = -kInside;
    static constexpr T kIdentity = kOutside;

    static Vector whole(Vector items) { return padded(items, Vector{} + kInside); }
    static Vector padded(Vector items, Vector window) {
      return V::template pick<!kLargest>(items, window);
    }
    Vector operator()(Vector a, Vector b) const { return V::template pick<kLargest>(a, b); }
  };

  // kCount items combined into one vector, of a block whose last `spare` are replaced.
  template <class Op, int kCount>
  static Vector padded(const T* items, int64_t spare) {
    if constexpr (kCount <= kLanes) {
      return Op::padded(V::load(items), window<Op>(spare));
    } else {
      constexpr int kHalf = kCount / 2;
      return Op()(padded<Op, kHalf>(items, spare), padded<Op, kHalf>(items + kHalf, spare + kHalf));
    }
  }

  template <class Op, int kCount>
  static Vector whole(const T* items) {
    if constexpr (kCount <= kLanes) {
      return Op::whole(V::load(items));
    } else {
      return Op()(whole<Op, kCount / 2>(items), whole<Op, kCount / 2>(items + kCount / 2));
    }
  }

  // `count` must be positive, here and in `locate`.
  template <class Op>
  static T fold(const T* items, int count) {
    const Op op;
    const int last = (count - 1) & -kBlock;
    Vector total = Vector{} + Op::kIdentity;
    for (int at = 0; at < last;) {
      Vector chain = Vector{} + Op::kIdentity;
      for (const int stop = at + kChain < last ? at + kChain : last; at < stop; at += kBlock) {
        prefetch_after(items + at, kBlock);
        chain = op(chain, whole<Op, kBlock>(items + at));
      }
      total = op(total, chain);
    }
    prefetch_after(items + last, kBlock);
    return V::across(op(total, padded<Op, kBlock>(items + last, -count & (kBlock - 1))), op)[0];
  }

  // One bit for each of kCount items that equals `wanted`.
  template <int kCount>
  static uint64_t matches(const T* items, T wanted) {
    uint64_t found = 0;
    for (int at = 0; at < kCount; at += kLanes) {
      found |= uint64_t{V::bits(V::load(items + at) == wanted)} << at;
    }
    return found;
  }

  // The largest lane is how far the first item that equals `wanted` lies before items[kShort].
  static Vector distances_of_matches(const T* items, T wanted) {
    static_assert(kShort == 8);
    static constexpr T kDistances[kShort] = {8, 7, 6, 5, 4, 3, 2, 1};
    const auto from = [&](int at) {
      return (Vector)((V::load(items + at) == wanted) & (Mask)V::load(kDistances + at));
    };
    Vector distances = from(0);
    for (int at = kLanes; at < kShort; at += kLanes) {
      distances = V::template pick<true>(distances, from(at));
    }
    return distances;
  }

  struct Best {
    T value;
    int position;
  };

  // Each lane remembers the block of its best item, so only one block needs a second look.
  template <bool kLargest>
  static Best locate(const T* items, int count) {
    using Op = Pick<kLargest>;
    const Op op;
    const int last = (count - 1) & -kBlock;
    Vector best = Vector{} + Op::kIdentity;
    Vector blocks{};
    Vector block{};
    const auto meet = [&](Vector next) {
      const Mask wins = kLargest ? next > best : next < best;
      blocks = V::template pick<true>(blocks, (Vector)((Mask)block & wins));
      best = op(best, next);
      block += kBlock;
    };
    for (int at = 0; at < last; at += kBlock) {
      prefetch_after(items + at, kBlock);
      meet(whole<Op, kBlock>(items + at));
    }
    prefetch_after(items + last, kBlock);
    meet(padded<Op, kBlock>(items + last, -count & (kBlock - 1)));
    const Vector value = V::across(best, op);
    const auto at = static_cast<int>(V::across(best == value ? blocks : block, Pick<false>())[0]);
    return {value[0],
            at + __builtin_ctzll(matches<kBlock>(items + at, value[0]) | uint64_t{1} << kBlock)};
  }

  template <class Op, bool kLocates>
  struct Reducer {
    static constexpr bool kPicks = !std::is_same_v<Op, Add>;

    const T* items;
    T* values;
    int64_t* positions;

    void empty(int k) const {
      values[k] = Op::kIdentity;
      if constexpr (kLocates) {
        positions[k] = -1;
      }
    }

    // For a segment that has items.
    void one(int k, int begin, int end) const {
      Best best{};
      if constexpr (kLocates) {
        best = locate<(Op::kInside > 0)>(items + begin, end - begin);
      } else {
        best.value = fold<Op>(items + begin, end - begin);
      }
      if (kPicks && best.value == Op::kInside) [[unlikely]] {
        int at = begin;
        while (at < end && items[at] == items[at]) {
          ++at;
        }
        best = at < end ? Best{items[at], at - begin} : best;
      }
      values[k] = best.value;
      if constexpr (kLocates) {
        positions[k] = best.position;
      }
    }

    // kLanes segments from k on, of kBlock - spare[lane] items. Returns a bit for each that may
    // hold NaN.
    unsigned several(int k, const int* bounds, const int* spare) const {
      prefetch_after(items + bounds[0], kLanes * kShort);
      Vector vectors[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        vectors[lane] = padded<Op, kShort>(items + bounds[lane], spare[lane]);
      }
      // With the identity, a sum of -0.0 is 0.0, as it is in `one`.
      const Vector results = Op()(Vector{} + Op::kIdentity, V::across_each(vectors, Op()));
      V::store(values + k, results);
      if constexpr (kLocates) {
        for (int lane = 0; lane < kLanes; ++lane) {
          vectors[lane] = distances_of_matches(items + bounds[lane], values[k + lane]);
        }
        const Vector distances = V::across_each(vectors, Pick<true>());
        using Narrow = Simd<int32_t, 4 * kLanes>;
        const auto found = (kShort - __builtin_convertvector(distances, typename Narrow::Vector)) |
                           (Narrow::load(spare) == kBlock);
        int32_t narrow[kLanes];
        Narrow::store(narrow, found);
#pragma GCC unroll 1  // so that it is vectorized
        for (int lane = 0; lane < kLanes; ++lane) {
          positions[k + lane] = narrow[lane];
        }
      }
      return kPicks ? V::bits(results == static_cast<T>(Op::kInside)) : 0;
    }
  };

  // Takes up to 64 segments at a time. If enough are short, all go through `several`, the longer
  // ones as if empty. What is left is found from a bit mask, with no branch per segment.
  template <class Op, bool kLocates>
  __attribute__((flatten)) static void fold_batch(const T* items, const int* bounds, int count,
                                                  T* values, int64_t* positions) {
    using Ints = Simd<int, kBytes>;
    const Reducer<Op, kLocates> reducer{items, values, positions};
    int first = 0;
    while (count - first >= Ints::kLanes) {
      const int group = count - first >= 64 ? 64 : (count - first) & -Ints::kLanes;
      int spare[64];
      uint64_t filled = 0;
      uint64_t longer = 0;
      for (int k = 0; k < group; k += Ints::kLanes) {
        const auto length = Ints::load(bounds + first + k + 1) - Ints::load(bounds + first + k);
        filled |= uint64_t{Ints::bits(length > 0)} << k;
        longer |= uint64_t{Ints::bits(length > kShort)} << k;
        Ints::store(spare + k, kBlock - (length > kShort ? 0 : length));
      }
      uint64_t pending = filled;
      if (__builtin_popcountll(filled & ~longer) > group / 8) {
        pending = longer;
        for (int k = 0; k < group; k += kLanes) {
          pending |= uint64_t{reducer.several(first + k, bounds + first + k, spare + k)} << k;
        }
      } else {
        for (int k = 0; k < group; k += kLanes) {
          for (int lane = 0; lane < kLanes; ++lane) {
            reducer.empty(first + k + lane);
          }
        }
      }
      for (; pending != 0; pending &= pending - 1) {
        const int k = first + __builtin_ctzll(pending);
        reducer.one(k, bounds[k], bounds[k + 1]);
      }
      first += group;
    }
    for (int k = first; k < count; ++k) {
      bounds[k] == bounds[k + 1] ? reducer.empty(k) : reducer.one(k, bounds[k], bounds[k + 1]);
    }
  }

  // A batch that ends too near `readable` is folded from a padded copy, with the same result.
  template <class Op, bool kLocates = false>
  static void kernel(const SegmentBatch<T>& batch, T* values, int64_t* positions) {
    const int first = batch.bounds[0];
    const int size = batch.bounds[batch.count] - first;
    if (first + size + kBlock <= batch.readable) {
      return fold_batch<Op, kLocates>(batch.items, batch.bounds, batch.count, values, positions);
    }
    int bounds[kSegmentBatch + 1];
    for (int k = 0; k <= batch.count; ++k) {
      bounds[k] = batch.bounds[k] - first;
    }
    T* const copy = new T[size + kBlock];
    if (size > 0) {  // or else `items` may be null
      memcpy(copy, batch.items + first, size * sizeof(T));
    }
    memset(copy + size, 0, kBlock * sizeof(T));
    fold_batch<Op, kLocates>(copy, bounds, batch.count, values, positions);
    delete[] copy;
  }

  static constexpr VectorKernels<T> all() {
    return {kernel<Add>, kernel<Pick<false>>, kernel<Pick<true>>, kernel<Pick<false>, true>,
            kernel<Pick<true>, true>};
  }
};

template <int kBytes>
constexpr InstructionSet make_instruction_set() {
  return {Kernels<float, kBytes>::all(), Kernels<double, kBytes>::all()};
}

}  // namespace
}  // namespace torch_ops::cpu
