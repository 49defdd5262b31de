// Looks up a warp's strings of medium length together. Groups of lanes read the bytes, but each lane
// probes for its own string, so that the probes' trips to memory overlap.
#pragma once

#include "strings/cuda/warp_strings.cuh"
#include "strings/lookup_rules.h"

namespace torch_ops::cuda {

// Calls `body(fetch, owner)` for each lane of the group in turn. `fetch` gets that lane's value.
template <int kLanes, class Body>
__device__ __forceinline__ void take_turns(Body&& body) {
#pragma unroll 1
  for (int turn = 0; turn < kLanes; ++turn) {
    const auto fetch = [turn](auto value) {
      return shuffle_words(value, [turn](unsigned word) { return __shfl_sync(kAllLanes, word, turn, kLanes); });
    };
    body(fetch, threadIdx.x % kLanes == turn);
  }
}

template <int kLanes>
__device__ __forceinline__ uint64_t hash_in_groups(const uint8_t* bytes, int size, const Seed& seed) {
  constexpr int kPiece = kPieceBytes;
  uint64_t own_terms = 0;
  take_turns<kLanes>([&](auto fetch, bool is_owner) {
    const uint8_t* const its_bytes = fetch(bytes);
    const int its_size = fetch(size);
    uint64_t terms = 0;
#pragma unroll 1
    for (int at = threadIdx.x % kLanes * kPiece; at < its_size; at += kLanes * kPiece) {
      terms += hash_term(load_inner_words<3>(its_bytes + at, lesser(its_size - at, kPiece)), at, seed);
    }
#pragma unroll
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      terms += __shfl_xor_sync(kAllLanes, terms, distance);
    }
    own_terms = is_owner ? terms : own_terms;
  });
  return finish_hash(own_terms, size, seed);
}

// `size` is 0 or at least 16: the last stretch overlaps the one before, and so needs no mask.
template <int kLanes>
__device__ __forceinline__ bool compare_in_groups(const uint8_t* a, const uint8_t* b, int size) {
  bool equal = false;
  take_turns<kLanes>([&](auto fetch, bool is_owner) {
    const uint8_t* const its_a = fetch(a);
    const uint8_t* const its_b = fetch(b);
    const int its_size = fetch(size);
    uint64_t difference = 0;
#pragma unroll 1
    for (int at = threadIdx.x % kLanes * 16; at < its_size; at += kLanes * 16) {
      const Words<2> of_a = load_inner_words<2>(its_a + lesser(at, its_size - 16), 16);
      const Words<2> of_b = load_inner_words<2>(its_b + lesser(at, its_size - 16), 16);
      difference |= (of_a.at[0] ^ of_b.at[0]) | (of_a.at[1] ^ of_b.at[1]);
    }
    const unsigned differing = __ballot_sync(kAllLanes, difference != 0) & LaneTeam{kLanes}.members();
    equal = is_owner ? differing == 0 : equal;
  });
  return equal;
}

__device__ __forceinline__ void prefetch_string(const uint8_t* bytes, int size) {
  for (int at = 0; at < size + 127; at += 128) {
    prefetch(bytes + lesser(at, size - 1));
  }
}

// All lanes take part, as in share_long_strings. It tries the first candidate alone, and leaves out
// strings at the edge of a buffer. Returns whether the string is still pending.
template <int kLanes, int kCompareLanes>
__device__ __forceinline__ bool find_medium(const FindKeys& rule, int64_t row, Range bytes, bool pending) {
  const Table& table = rule.table;
  const bool takes_part = pending && bytes.size() <= kBytesForGroup && is_inner<3>(rule.queries.size, bytes.begin, bytes.end);
  if (!__any_sync(kAllLanes, takes_part)) {
    return pending;
  }
  const uint8_t* const own = rule.queries.data + bytes.begin;
  const int size = takes_part ? static_cast<int>(bytes.size()) : 0;
  if (takes_part) {
    prefetch_string(own, size);
  }
  const uint64_t hash = hash_in_groups<kLanes>(own, size, rule.seed());

  uint32_t candidate = table.rows();
  bool absent = false;
  uint32_t at = table.home(hash);
  for (int tries = 0; takes_part && !absent && candidate >= table.rows() && tries < 4; ++tries, at = table.next(at)) {
    const Bucket bucket = table.buckets[at];
    candidate = Table::candidate(bucket, table.tag(hash));
    absent = candidate >= table.rows() && bucket.at[Bucket::kEntries - 1] == 0;
  }
  const Range other = candidate < table.rows() ? table.keys[candidate] : Range{};
  const bool comparable = takes_part && other.size() == size && is_inner<2>(table.keys.size, other.begin, other.end);
  const bool equal = compare_in_groups<kCompareLanes>(own, table.keys.data + other.begin, comparable ? size : 0);
  if (absent || (comparable && equal)) {
    rule.codes[row] = absent ? rule.unknown : candidate;
    return false;
  }
  return pending;
}

}  // namespace torch_ops::cuda
