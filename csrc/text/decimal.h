// Rounding a decimal number correctly to a binary float of any width.
//
// One 64-bit product settles nearly every number. If it comes too close to halfway between two
// floats, all the digits are compared with that point in exact arithmetic.
#pragma once

#include "core/views.h"
#include "text/tables/powers_of_ten.h"

namespace torch_ops::text {

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;

  TORCH_OPS_HD int highest_exponent() const { return (1 << (exponent_bits - 1)) - 1; }
  TORCH_OPS_HD uint64_t sign() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
  TORCH_OPS_HD uint64_t infinity() const { return sign() - (uint64_t{1} << fraction_bits); }
  TORCH_OPS_HD uint64_t nan() const { return infinity() | uint64_t{1} << (fraction_bits - 1); }
};

// A number that is `leading * 10^power`, but for any digits beyond the first kLeadingDigits.
struct Decimal {
  static constexpr int kLeadingDigits = 19;
  static constexpr uint64_t kFull = 1'000'000'000'000'000'000;  // the least with that many

  const uint8_t* digits;  // all of them, as text, with at most one point among them
  int64_t size;
  uint64_t leading;
  int64_t power;
};

// Just large enough for compare_exactly, whose two sides are nearly equal.
class BigInteger {
 public:
  TORCH_OPS_HD explicit BigInteger(uint64_t value) : size_(value >> 32 != 0 ? 2 : 1) {
    limbs_[0] = static_cast<uint32_t>(value);
    limbs_[1] = static_cast<uint32_t>(value >> 32);
  }

  TORCH_OPS_HD void multiply_add(uint32_t factor, uint32_t addend) {
    uint64_t carry = addend;
    TORCH_OPS_NO_UNROLL
    for (int i = 0; i < size_; ++i, carry >>= 32) {
      carry += uint64_t{limbs_[i]} * factor;
      limbs_[i] = static_cast<uint32_t>(carry);
    }
    if (carry != 0 && size_ < kLimbs) {
      limbs_[size_++] = static_cast<uint32_t>(carry);
    }
  }

  // By base^exponent; by 1 if the exponent is negative.
  TORCH_OPS_HD void scale(uint32_t base, int exponent) {
    while (exponent > 0) {
      uint32_t factor = 1;
      for (; exponent > 0 && factor < 1U << 29; --exponent) {
        factor *= base;
      }
      multiply_add(factor, 0);
    }
  }

  // Negative, 0 or positive.
  TORCH_OPS_HD int compare(const BigInteger& other) const {
    if (size_ != other.size_) {
      return size_ - other.size_;
    }
    int i = size_ - 1;
    while (i > 0 && limbs_[i] == other.limbs_[i]) {
      --i;
    }
    return (limbs_[i] > other.limbs_[i]) - (limbs_[i] < other.limbs_[i]);
  }

 private:
  static constexpr int kLimbs = 88;

  uint32_t limbs_[kLimbs];
  int size_;
};

// The sign of `number - odd * 2^exponent`.
inline TORCH_OPS_HD_OUTLINED int compare_exactly(Decimal number, uint64_t odd, int exponent) {
  constexpr int kMostDigits = 770;  // no point halfway between two doubles has as many
  BigInteger ours(0);
  int taken = 0;
  bool has_more = false;
  for (int64_t i = 0; i < number.size && !has_more; ++i) {
    const uint32_t digit = number.digits[i] - '0';
    if (digit > 9 || (digit == 0 && taken == 0)) {
      continue;
    }
    if (taken < kMostDigits) {
      ours.multiply_add(10, digit);
      ++taken;
    } else {
      has_more = digit != 0;
    }
  }
  const int power = static_cast<int>(number.power) - greater(taken - Decimal::kLeadingDigits, 0);
  BigInteger theirs(odd);
  ours.scale(5, power);
  theirs.scale(5, -power);
  ours.scale(2, power - exponent);
  theirs.scale(2, exponent - power);
  const int order = ours.compare(theirs);
  return order == 0 && has_more ? 1 : order;
}

// `bits` must not be zero.
TORCH_OPS_HD int leading_zeros(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(bits));
#else
  return __builtin_clzll(bits);
#endif
}

// The bits of the nearest float, with ties to even.
TORCH_OPS_HD uint64_t nearest_float(const Decimal& number, FloatFormat format) {
  if (number.leading == 0 || number.power < kLowestPower) {
    return 0;
  }
  if (number.power > kHighestPower) {
    return format.infinity();
  }
  const auto power = static_cast<int>(number.power);
  const int shift = leading_zeros(number.leading);
  // The number lies in [product, product + error) * 2^scale. The power and the product each lose
  // less than 1, and further digits add less than 2^shift.
  auto product =
      static_cast<uint64_t>(__uint128_t{number.leading << shift} * power_bits(power) >> 64);
  const uint64_t error = number.leading < Decimal::kFull ? 2 : 3 + (uint64_t{1} << shift);
  const int scale = power_scale(power) + 64 - shift;

  const int lowest_exponent = 1 - format.highest_exponent();
  const int exponent = greater(63 - leading_zeros(product) + scale, lowest_exponent);
  if (exponent > format.highest_exponent()) {
    return format.infinity();
  }
  const int unit = exponent - format.fraction_bits;  // the float is a multiple of 2^unit
  int dropped = unit - scale;
  if (dropped > 65) {
    return 0;
  }
  if (dropped > 63) {
    product >>= dropped - 63;
    dropped = 63;
  }
  const uint64_t below = product >> dropped;
  const uint64_t rest = product - (below << dropped);
  const uint64_t half = uint64_t{1} << (dropped - 1);
  bool rounds_up = rest > half;
  if (half - rest <= error) {
    const int order = compare_exactly(number, 2 * below + 1, unit - 1);
    rounds_up = order > 0 || (order == 0 && below % 2 == 1);
  }
  // The leading bit, and any carry, add to the exponent's field.
  return (static_cast<uint64_t>(exponent - lowest_exponent) << format.fraction_bits) + below +
         rounds_up;
}

}  // namespace torch_ops::text
