// The states of reductions. Each begins as its identity, takes the items that are `present`, and
// combines with another. They follow the rules of the library's own reducers in csrc/reduce.

namespace fused {

template <class T>
inline constexpr bool kIsFloat = T(0.5) != T(0) && T(2) != T(1);

// The value of T that every other beats.
template <bool kLargest, class T>
INLINE T worst() {
  if constexpr (kIsFloat<T>) {
    return kLargest ? -infinity<T>() : infinity<T>();
  } else if constexpr (T(-1) > T(0)) {
    return kLargest ? T(0) : T(255);  // bool or u8
  } else {
    const T highest = static_cast<T>(~0ULL >> (65 - 8 * sizeof(T)));
    return kLargest ? -highest - 1 : highest;
  }
}

template <class T>
struct Sum {
  T value = 0;
  INLINE void add(T item, bool present) { value += choose(present, item, T(0)); }
  INLINE void combine(Sum other) { value += other.value; }
};

// Exact, so that the mean of equal items is that item, yet off the slow path where the sum is 0.
template <class T>
INLINE T mean_of(T sum, T count) {
  const T quotient = choose(sum == 0, T(1), sum) / choose(count == 0, T(1), count);
  return choose(count == 0, not_a_number<T>(), choose(sum == 0, sum, quotient));
}

template <class T>
struct Product {
  T value = 1;
  INLINE void add(T item, bool present) { value *= choose(present, item, T(1)); }
  INLINE void combine(Product other) { value *= other.value; }
};

template <bool kLargest, class T>
struct Extreme {
  T value = worst<kLargest, T>();
  INLINE void add(T item, bool present) { combine({choose(present, item, worst<kLargest, T>())}); }
  INLINE void combine(Extreme other) {
    value = kLargest ? maximum(value, other.value) : minimum(value, other.value);
  }
};

template <class T>
using Max = Extreme<true, T>;
template <class T>
using Min = Extreme<false, T>;

// The first best item, or the first NaN. Its position is -1 while there is none.
template <bool kLargest, class T>
struct Best {
  T value = worst<kLargest, T>();
  i64 position = -1;

  static INLINE bool beats(T a, T b) { return !(kLargest ? a <= b : a >= b) & (b == b); }
  INLINE void add(T item, bool present, i64 at) {
    const bool takes = present & ((position < 0) | beats(item, value));
    value = choose(takes, item, value);
    position = choose(takes, at, position);
  }
  INLINE void combine(Best other) {
    const bool is_earlier = other.position < position && !beats(value, other.value);
    add(other.value, other.position >= 0, other.position);
    if (other.position >= 0 && is_earlier) {
      *this = other;
    }
  }
};

template <class T>
using ArgMax = Best<true, T>;
template <class T>
using ArgMin = Best<false, T>;

// Sums of deviations from a pivot: the first item of a short chain, and the mean once states are
// combined. An item that is not finite makes the count NaN, which tells it from an overflow.
template <class T>
struct Deviations {
  T pivot = 0;
  T sum = 0;
  T squares = 0;
  T count = 0;

  INLINE void add(T item, bool present) {
    pivot = choose((count == 0) & present, item, pivot);
    const T deviation = choose(present, item - pivot, T(0));
    sum += deviation;
    squares += deviation * deviation;
    count += choose(present, item * 0 + 1, T(0));
  }
  INLINE void move_to(T centre) {
    const T step = pivot - centre;
    const T moved = sum + step * count;
    squares += step * (sum + moved);
    sum = moved;
    pivot = centre;
  }
  INLINE void combine(Deviations other) {
    if (count == 0 || other.count == 0) {
      *this = count == 0 ? other : *this;
      return;
    }
    const T both = count + other.count;
    const T centre = pivot + divided(sum + other.sum + (other.pivot - pivot) * other.count, both);
    move_to(centre);
    other.move_to(centre);
    sum += other.sum;
    squares += other.squares;
    count = both;
  }
  INLINE T variance(T correction) const {
    const T spread = squares - divided(sum, greater<T>(count, 1)) * sum;
    const T freedom = count - correction;
    const T held = spread < 0 ? 0 : spread == spread ? spread : infinity<T>();
    const T result =
        freedom > 0 ? divided(held, greater<T>(freedom, 0x1p-30)) : held * infinity<T>();
    return count > 0 ? result : not_a_number<T>();
  }
};

// The sum of exp(item - peak), where peak is the largest item, so that nothing overflows.
template <class T>
struct Exponentials {
  T peak = -infinity<T>();
  T sum = 0;

  INLINE void add(T item, bool present) {
    combine({choose(present, item, -infinity<T>()), T(present)});
  }
  INLINE void combine(Exponentials other) {
    // Equal infinities have no difference.
    const T ratio = decay(choose(peak == other.peak, T(0), -fabs(peak - other.peak)));
    const bool rises = peak < other.peak;
    sum = choose(rises, sum, other.sum) * ratio + choose(rises, other.sum, sum);
    peak = choose(rises, other.peak, peak);
  }
  // An infinite peak makes the whole softmax NaN, as in torch.
  INLINE T factor() const { return divided(T(1), choose(sum < 1, T(1), sum)) + peak * 0; }
};

}  // namespace fused
