// XXH64, by its specification. Trained models depend on every bit of it, so it can never change.
#pragma once

#include "core/key_views.h"

namespace torch_ops::xxh64 {

inline constexpr uint64_t kPrime1 = 0x9e3779b185ebca87;
inline constexpr uint64_t kPrime2 = 0xc2b2ae3d27d4eb4f;
inline constexpr uint64_t kPrime3 = 0x165667b19e3779f9;
inline constexpr uint64_t kPrime4 = 0x85ebca77c2b2ae63;
inline constexpr uint64_t kPrime5 = 0x27d4eb2f165667c5;

inline constexpr int kLanes = 4;
inline constexpr int64_t kStripeBytes = sizeof(Words<kLanes>);

TORCH_OPS_HD uint64_t rotate_left(uint64_t word, int bits) {
  return word << bits | word >> (64 - bits);
}

TORCH_OPS_HD uint64_t add_to_lane(uint64_t lane, uint64_t word) {
  return rotate_left(lane + word * kPrime2, 31) * kPrime1;
}

TORCH_OPS_HD uint64_t add_word(uint64_t hash, uint64_t word) {
  return rotate_left(hash ^ add_to_lane(0, word), 27) * kPrime1 + kPrime4;
}

TORCH_OPS_HD uint64_t add_half_word(uint64_t hash, uint32_t half) {
  return rotate_left(hash ^ half * kPrime1, 23) * kPrime2 + kPrime3;
}

TORCH_OPS_HD uint64_t add_byte(uint64_t hash, uint8_t byte) {
  return rotate_left(hash ^ byte * kPrime5, 11) * kPrime1;
}

TORCH_OPS_HD uint64_t avalanche(uint64_t hash) {
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  return hash ^ hash >> 32;
}

// The state after `stripes`, which are one or more whole ones. Each depends on the last, so threads
// cannot share a string.
TORCH_OPS_HD uint64_t of_stripes(const StringsView& strings, Range stripes, uint64_t seed) {
  uint64_t lanes[kLanes] = {seed + kPrime1 + kPrime2, seed + kPrime2, seed, seed - kPrime1};
  TORCH_OPS_NO_UNROLL
  for (int64_t at = stripes.begin; at < stripes.end; at += kStripeBytes) {
    const auto stripe = load_words<kLanes>(strings.data, strings.size, at, at + kStripeBytes);
    TORCH_OPS_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = add_to_lane(lanes[lane], stripe.at[lane]);
    }
  }
  uint64_t hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) +
                  rotate_left(lanes[3], 18);
  TORCH_OPS_UNROLL
  for (const uint64_t lane : lanes) {
    hash = (hash ^ add_to_lane(0, lane)) * kPrime1 + kPrime4;
  }
  return hash;
}

// Lengths vary from one string to the next, so a CPU would mispredict a branch on one.
TORCH_OPS_HD uint64_t either(bool condition, uint64_t if_true, uint64_t if_false) {
#ifdef __CUDA_ARCH__
  return condition ? if_true : if_false;
#else
  return if_false ^ ((if_true ^ if_false) & -static_cast<uint64_t>(condition));
#endif
}

TORCH_OPS_HD uint64_t of_bytes(const StringsView& strings, Range bytes, uint64_t seed) {
  const auto left = static_cast<int>(bytes.size() & (kStripeBytes - 1));
  const Range stripes{bytes.begin, bytes.end - left};
  uint64_t hash = stripes.size() > 0 ? of_stripes(strings, stripes, seed) : seed + kPrime5;
  hash += bytes.size();

  // Only `left` of these bytes count, so the others need no mask.
  const uint8_t* const first = strings.data + stripes.end;
  const auto tail = is_inner<kLanes>(strings.size, stripes.end, stripes.end)
                        ? load_inner_words<kLanes>(first, kStripeBytes)
                        : load_bytewise<kLanes>(first, left);
  uint64_t rest = tail.at[0];
  TORCH_OPS_UNROLL
  for (int word = 1; word < kLanes; ++word) {
    hash = either(left >= 8 * word, add_word(hash, rest), hash);
    rest = either(left >= 8 * word, tail.at[word], rest);
  }
  hash = either((left & 4) != 0, add_half_word(hash, static_cast<uint32_t>(rest)), hash);
  rest >>= 8 * (left & 4);
  TORCH_OPS_UNROLL
  for (int byte = 0; byte < 3; ++byte) {
    hash = either(byte < (left & 3), add_byte(hash, static_cast<uint8_t>(rest >> 8 * byte)), hash);
  }
  return avalanche(hash);
}

// Of its 8 bytes, little-endian.
TORCH_OPS_HD uint64_t of_integer(int64_t bits, uint64_t seed) {
  return avalanche(add_word(seed + kPrime5 + sizeof(bits), bits));
}

}  // namespace torch_ops::xxh64
