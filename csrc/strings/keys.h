// Hashing and comparing keys: strings, by one thread or by a team of any size, and integers.
//
// A team has `rank()`, `size()` and `sum(uint64_t)`, which gives every member the total. All
// members call a function that takes a team with the same arguments, and get the same result.
#pragma once

#include <type_traits>

#include "core/key_views.h"

namespace torch_ops {

struct OneThread {
  static TORCH_OPS_HD int rank() { return 0; }
  static TORCH_OPS_HD int size() { return 1; }
  static TORCH_OPS_HD uint64_t sum(uint64_t value) { return value; }
};

// The same, for a string that is known to be a single piece.
struct OnePiece : OneThread {};

// The same, for a table too large for a GPU's cache. Its buckets stay there if all else passes
// through.
struct OnePieceOnce : OnePiece {};

template <class Team>
inline constexpr bool kReadsOnce = std::is_same_v<Team, OnePieceOnce>;

TORCH_OPS_HD bool same(const Piece& a, const Piece& b) {
  return ((a.at[0] ^ b.at[0]) | (a.at[1] ^ b.at[1]) | (a.at[2] ^ b.at[2])) == 0;
}

struct alignas(16) Seed {
  uint64_t at[4];

  // Gives every string the same hash, so that tests can show that only bytes decide.
  static constexpr int64_t kColliding = -1;

  static Seed expand(int64_t number) {
    Seed seed{};
    auto state = static_cast<uint64_t>(number);
    for (uint64_t& word : seed.at) {  // SplitMix64
      word = state += 0x9e3779b97f4a7c15;
      word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
      word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
      word ^= word >> 31;
    }
    seed.at[3] = number == kColliding ? 0 : seed.at[3] | 1;
    return seed;
  }
};

// The two halves of the 128-bit product, folded together.
TORCH_OPS_HD uint64_t mix(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  return (a * b) ^ __umul64hi(a, b);
#else
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
#endif
}

// The hash is a sum of these position-keyed terms, so it is the same for a team of any size.
TORCH_OPS_HD uint64_t hash_term(const Piece& piece, int64_t skipped, const Seed& seed) {
  const uint64_t salt = static_cast<uint64_t>(skipped) * 0x9e3779b97f4a7c15;
  return mix(piece.at[0] ^ seed.at[0], piece.at[1] ^ (seed.at[1] + salt)) +
         mix(piece.at[2] ^ seed.at[2], seed.at[3] + salt);
}

TORCH_OPS_HD uint64_t finish_hash(uint64_t terms, int64_t length, const Seed& seed) {
  return mix(terms + length, seed.at[3]);
}

struct Key {
  Range bytes;
  Piece own;  // the piece at this member's rank; zeros if the string has none there
  uint64_t hash;
};

// Whether a per-key rule takes keys, or only where the bytes are.
template <class Rule>
concept TakesKeys = std::is_invocable_v<const Rule&, OneThread, int64_t, Key>;

// Whether there is a piece for the team at `skipped`, after the first round.
template <class Team>
TORCH_OPS_HD bool continues(Range bytes, int64_t skipped) {
  return !std::is_base_of_v<OnePiece, Team> && skipped < bytes.size();
}

template <class Team>
TORCH_OPS_HD Key make_key(const Team& team, const StringsView& strings, Range bytes,
                          const Seed& seed) {
  Key key{bytes, {}, 0};
  const int64_t first = team.rank() * kPieceBytes;
  const int64_t step = team.size() * kPieceBytes;
  if (first == 0 || first < bytes.size()) {
    key.own = strings.piece<kReadsOnce<Team>>(bytes, first);
    key.hash = hash_term(key.own, first, seed);
  }
  TORCH_OPS_NO_UNROLL
  for (int64_t skipped = first + step; continues<Team>(bytes, skipped); skipped += step) {
    key.hash += hash_term(strings.later_piece(bytes, skipped), skipped, seed);
  }
  key.hash = finish_hash(team.sum(key.hash), bytes.size(), seed);
  return key;
}

// Whether `key`, one of `strings`, has the bytes of `others[row]`.
template <class Team>
TORCH_OPS_HD bool equals(const Team& team, const StringsView& strings, const Key& key,
                         const StringsView& others, int64_t row) {
  const Range other = others[row];
  if (other.size() != key.bytes.size()) {
    return false;
  }
#ifndef __CUDA_ARCH__
  if (continues<Team>(other, kPieceBytes)) {
    return memcmp(strings.data + key.bytes.begin, others.data + other.begin, other.size()) == 0;
  }
#endif
  const int64_t first = team.rank() * kPieceBytes;
  const int64_t step = team.size() * kPieceBytes;
  bool equal = first >= other.size() || same(key.own, others.piece(other, first));
  for (int64_t skipped = first + step; equal && continues<Team>(other, skipped); skipped += step) {
    equal = same(strings.later_piece(key.bytes, skipped), others.later_piece(other, skipped));
  }
  return team.sum(equal ? 0 : 1) == 0;
}

struct IntegerKey {
  int64_t bits;
  uint64_t hash;
};

// Two rounds, since a few multipliers in a hundred would leave consecutive ids in clusters.
TORCH_OPS_HD IntegerKey make_key(int64_t bits, const Seed& seed) {
  return {bits, finish_hash(mix(bits ^ seed.at[0], seed.at[1]), sizeof(bits), seed)};
}

TORCH_OPS_HD bool equals(OneThread /*team*/, const IntegersView& integers, const IntegerKey& key,
                         const IntegersView& others, int64_t row) {
  return others.bits[row] == key.bits && integers.agrees_on(key.bits, others);
}

}  // namespace torch_ops
