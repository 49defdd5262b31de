// The positions `at` of a tuple's members within their lists. A tuple is made from its rank, in the
// order of csrc/lists/combination_rules.h, and reaches the tuples after it by `advance`, which is
// far cheaper. Past the last tuple, or for bad lengths, the positions are arbitrary, but no loop is
// any longer.

namespace fused {

// For a program whose items are no tuples.
struct NoTuple {
  INLINE void advance(int /*steps*/) {}
};

// A row that a table has, if it has any, and else row 0.
INLINE i64 within(i64 index, i64 rows) {
  return lesser<unsigned long long>(index, greater<i64>(rows - 1, 0));
}

template <int kChosen, class T>
INLINE T binomial(T count) {
  if constexpr (kChosen == 0) {
    return 1;
  } else {
    return binomial<kChosen - 1>(count - 1) * count / kChosen;
  }
}

template <int N>
struct Combination {
  i64 at[N];
  i64 length;

  Combination() = default;
  INLINE Combination(i64 rank, i64 items) : length(items) { find<0>(rank, 0); }

  INLINE void advance(int steps) {
    NO_UNROLL
    while (steps > 0) {
      const i64 skipped = greater<i64>(lesser<i64>(length - 1 - at[N - 1], steps - 1), 0);
      at[N - 1] += skipped;
      steps -= static_cast<int>(skipped) + 1;
      bool restarts[N + 1];
      restarts[N] = true;
      UNROLL
      for (int k = N - 1; k >= 0; --k) {
        at[k] += restarts[k + 1];
        restarts[k] = at[k] > length - (N - k);
      }
      UNROLL
      for (int k = 1; k < N; ++k) {
        at[k] = choose(restarts[k], at[k - 1] + 1, at[k]);
      }
    }
  }

 private:
  // Member k is the last position that has at most `rank` combinations before it.
  template <int k>
  INLINE void find(i64 rank, i64 lowest) {
    if constexpr (k == N - 1) {
      at[k] = lowest + rank;
    } else {
      i64 low = lowest;
      // Under a capacity there may be too many to count, but then the rank is among the first.
      if (rank > 0 && binomial<N - k - 1>(double(length - lowest - 1)) <= 2.0 * rank) {
        const i64 all = binomial<N - k>(length - lowest);
        for (i64 high = lesser(length - (N - k), lowest + rank); low < high;) {
          const i64 middle = high - (high - low) / 2;
          const bool is_reached = all - binomial<N - k>(length - middle) <= rank;
          low = choose(is_reached, middle, low);
          high = choose(is_reached, high, middle - 1);
        }
        rank -= all - binomial<N - k>(length - low);
      }
      at[k] = low;
      find<k + 1>(rank, low + 1);
    }
  }
};

template <int N>
struct Cartesian {
  i64 at[N];
  i64 lengths[N];

  Cartesian() = default;
  template <class... Lengths>
  INLINE Cartesian(i64 rank, Lengths... items) : at{}, lengths{greater<i64>(items, 1)...} {
    advance(rank);
  }

  INLINE void advance(i64 steps) {
    const bool is_one = steps == 1;
    UNROLL
    for (int k = N - 1; k > 0; --k) {
      const i64 sum = at[k] + steps;
      steps = sum >= lengths[k];
      if (!is_one && steps != 0) {
        steps = sum >> 32 == 0 ? u32(sum) / u32(lengths[k]) : sum / lengths[k];
      }
      at[k] = sum - steps * lengths[k];
    }
    at[0] += steps;
  }
};

}  // namespace fused
