// Rules that give keys, or tuples of them, a bucket. Whatever is missing gets -1.
#pragma once

#include "hash/xxh64.h"
#include "schedules/rules.h"

namespace torch_ops {

// The remainder by a number below 2^63. A 64-bit division would cost a GPU more than the hash.
class Modulus {
 public:
  explicit Modulus(int64_t divisor) : divisor_(divisor), reciprocal_(~uint64_t{0} / divisor_) {}

  TORCH_OPS_HD int64_t reduce(uint64_t number) const {
#ifdef __CUDA_ARCH__
    const uint64_t quotient = __umul64hi(number, reciprocal_);
#else
    const auto quotient =
        static_cast<uint64_t>(static_cast<__uint128_t>(number) * reciprocal_ >> 64);
#endif
    // The quotient is at most 1 too small.
    const uint64_t remainder = number - quotient * divisor_;
    return static_cast<int64_t>(lesser(remainder, remainder - divisor_));
  }

 private:
  uint64_t divisor_;
  uint64_t reciprocal_;
};

struct BucketOutput {
  int64_t* out;
  Modulus buckets;

  TORCH_OPS_HD void store(int64_t row, uint64_t hash, bool valid) const {
    out[row] = buckets.reduce(hash) | -int64_t{!valid};
  }
};

struct HashStrings {
  static constexpr CellTraits kTraits{};

  struct Cell {
    Range bytes;
    bool valid;
  };

  StringsView strings;
  uint64_t seed;
  BucketOutput result;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }

  TORCH_OPS_HD Cell read(int64_t row, int64_t /*column*/) const {
    return {strings[row], strings.valid[row]};
  }
  TORCH_OPS_HD void write(int64_t row, int64_t /*column*/, const Cell& cell) const {
    result.store(row, cell.valid ? xxh64::of_bytes(strings, cell.bytes, seed) : 0, cell.valid);
  }
};

struct HashIntegers {
  static constexpr CellTraits kTraits{};

  struct Cell {
    int64_t bits;
    bool valid;
  };

  IntegersView integers;
  uint64_t seed;
  BucketOutput result;

  TORCH_OPS_HD Cell read(int64_t row, int64_t /*column*/) const {
    return {integers.bits[row], integers.valid[row]};
  }
  TORCH_OPS_HD void write(int64_t row, int64_t /*column*/, const Cell& cell) const {
    result.store(row, xxh64::of_integer(cell.bits, seed), cell.valid);
  }
};

// Each key's hash is the seed of the next.
struct CrossKeys {
  static constexpr int kMaxColumns = 16;

  // Integers take the place of `starts`.
  struct Column {
    StringsView keys;
    bool is_integers;

    static Column of(const StringsView& strings) { return {strings, false}; }
    static Column of(const IntegersView& integers) {
      return {{nullptr, 0, integers.bits, {}, integers.valid, integers.count}, true};
    }
  };

  uint64_t seed;
  BucketOutput result;
  int count = 0;
  Column columns[kMaxColumns] = {};

  TORCH_OPS_HD void operator()(int64_t row) const {
    uint64_t hash = seed;
    int done = 0;
    TORCH_OPS_NO_UNROLL
    for (; done < count && columns[done].keys.valid[row]; ++done) {
      const StringsView& keys = columns[done].keys;
      hash = columns[done].is_integers ? xxh64::of_integer(keys.starts[row], hash)
                                       : xxh64::of_bytes(keys, keys[row], hash);
    }
    result.store(row, hash, done == count);
  }
};

}  // namespace torch_ops
